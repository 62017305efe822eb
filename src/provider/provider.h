/* What all calls share. Others run, and may change it, while one waits for the Host. */
#pragma once

#include "client/known_form.h"
#include "provider/rpc.h"

struct provider {
    tako_client *client; /* NULL until configured with settings that are all known */
    char *space;
    json_t *descriptors; /* the Host's, by URL; NULL without the extension routes */
    struct forms forms;
    bool is_applying;   /* so a plan only repeats one that the user has seen */
    bool is_destroying; /* so a create is planned only on the way, and never made */
    json_t *offerings;  /* the choices made so far */

    /* For provider/names.h. Each is a set. */
    json_t *spaces, *held, *wished;

    /* For provider/intents.h. */
    char *workspace;
    json_t *left; /* the keys of earlier runs' intents, by what they concern */
    json_t *delivered;
    char *last_uid; /* of those */
    bool has_warned;
};

/* For grpc_service. */
bool provider_turn(int socket, void *context);
void provider_cancel(void *context);

struct provider provider_new(void);
void provider_end(struct provider *provider);

/* Reports it if there is no client. */
int provider_check_connected(struct rpc *rpc);

/* Whether a failed read proves a deletion: a Host also hides what a token may not see. */
bool provider_is_gone(struct provider *provider, const char *space, const tako_error *error);

/* It lives as long as the provider, and this asks the Host nothing. */
struct form *provider_form(struct provider *provider, const char *url);
/* Sets `support`, and reports a Form that the Host lacks. */
int provider_check_support(struct rpc *rpc, struct form *form);

/* offering_find(), once for each Form, Space and wish. `out` is lent; NULL without Offerings. */
int provider_offering(const json_t **out, struct rpc *rpc, const char *form, const char *space,
                      const char *wanted);
