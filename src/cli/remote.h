/* A Resource's data, reached by calling its binding's methods through the API. */
#pragma once

#include "cli/session.h"

struct remote {
    struct session *session;
    const char *name, *uid;
    bool in_v1;       /* it was named as v1:NAME */
    char failure[64]; /* the Error's name, if a method refused the last call that failed */

    /* Of remote_start(). */
    size_t calls, bytes;
    bool failed;
};

struct reply {
    json_t *result; /* may be NULL beside bytes */
    bool has_bytes;
    struct buf bytes;
};

#define AUTO_REPLY CLEANUP(reply_free) struct reply

void reply_free(struct reply *reply);

/* Connects, and finds it as resource_lookup() does. It must be of that kind of Edge Form. */
int remote_open(struct remote *out, struct session *session, const char *name, const char *kind);

/* Takes over `arguments`. `payload.ptr` and `reply` may be NULL. Sets the session's error. */
int remote_call(struct remote *remote, const char *method, json_t *arguments, struct str payload,
                struct reply *reply);

/* Returns 0, or -1 with the session's error set. */
typedef int reply_handler(struct remote *remote, const json_t *arguments, const struct reply *reply,
                          void *context);

/*
 * The same for many calls, which go a few at a time. `handle` may be NULL. Once one has failed,
 * this returns -1. remote_settle() waits for the rest, and is a must.
 */
int remote_start(struct remote *remote, const char *method, json_t *arguments, struct str payload,
                 reply_handler *handle, void *context);
int remote_settle(struct remote *remote);
