/* The Forms that this Host serves: a descriptor and a behaviour under an exact URL. */
#pragma once

#include "engine/engine.h"
#include "engine/problem.h"
#include "wire/descriptor.h"

/* A change, as a Form sees it. It has passed the descriptor's checks. */
struct form_change {
    enum action action;
    const char *uid; /* NULL while a create is being admitted */
    const char *space, *name, *principal;
    const json_t *spec;           /* for a delete, the last one */
    const json_t *old_spec;       /* NULL for a create */
    const json_t *private_inputs; /* as sent, or NULL */
    const json_t *kept_inputs;    /* from earlier changes, or NULL */
};

struct behaviour {
    /* For a create or an update, the rules that a descriptor cannot state. May be NULL. */
    int (*admit)(const struct form_change *change, struct problem *problem);
    /*
     * For a create, a rule that takes a question to another server. It runs outside the store, on a
     * fiber, for a request that has passed all checks up to `relate`. May be NULL.
     */
    int (*inquire)(const struct form_change *change, struct problem *problem);
    /* For any action, the rules about other Resources, once its references hold. May be NULL. */
    int (*relate)(struct txn *txn, const struct form_change *change, struct problem *problem);
    /*
     * Has the effect that is in the store, in the transaction that accepts. If it gives no verdict,
     * the Resource shows what it gave, and the Operation goes to the Form's lane. May be NULL.
     */
    void (*apply)(struct txn *txn, const struct form_change *change, struct outcome *outcome);
    /* Foresees what `apply` will read for a create with this valid spec. May be NULL. */
    void (*foresee)(struct txn *txn, const char *space, const json_t *spec);
    bool never_drifts; /* so its Resources are not observed */
};

struct form {
    struct form *next;
    int64_t id;
    const char *url;
    struct descriptor *descriptor;
    const struct behaviour *behaviour;
    struct lane *lane; /* NULL if its behaviour applies every change */
};

/*
 * Serves a Form from now on. Its contract is recorded under its URL the first time, and any other
 * contract under that URL is refused.
 */
int form_serve(struct engine *engine, json_t *document, const struct behaviour *behaviour,
               struct lane *lane, struct error *error);

/* Each is NULL unless the Form is served. */
const struct form *form_by_url(const struct engine *engine, const char *url);
const struct form *form_by_id(const struct engine *engine, int64_t id);
const struct descriptor *form_descriptor(const struct engine *engine, const char *url);

/* Also for one that this node does not serve now. 0 or NULL if the store never knew it. */
int64_t form_id_of(const struct engine *engine, struct txn *txn, const char *url);
const char *form_url_of(const struct engine *engine, struct txn *txn, int64_t id);

/* Logs each Form that has Resources or an Offering, and is not served. */
void forms_warn_unserved(struct engine *engine);
void forms_free(struct engine *engine);
