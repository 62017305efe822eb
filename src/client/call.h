/* A JSON request that is repeated until the Host gives a real answer. */
#pragma once

#include "client/client.h"

/* What libtako's own calls may set beyond a tako_call. */
struct call_terms {
    bool discovery;     /* `path` is from the origin, and no credential is sent */
    bool harmless;      /* changes nothing, whatever its method */
    bool reads_only;    /* the same, but it may be costly, so a POST that arrived is not repeated */
    const char *key;    /* makes any method safe to repeat */
    int64_t generation; /* sent beside the key, except with a POST */
    int64_t deadline;   /* by clock_now(): the end of the replay window */
    int64_t give_up;  /* by clock_steady(), or 0 for the client's: when its caller stops waiting */
    bool maybe_sent;  /* by an earlier process */
    int64_t retry_ms; /* if less than the client's */
    struct str bytes; /* the body, where it is not JSON */
    bool takes_bytes; /* the answer may be a line and then bytes, which become its `bytes` */
};

/* Of two times, where 0 is never. */
static inline int64_t earlier_of(int64_t a, int64_t b)
{
    return a && (!b || a < b) ? a : b;
}

int call_start(tako_client *client, const tako_call *request, const struct call_terms *terms,
               tako_call_cb done, void *payload, tako_error *error);
int call_run(json_t **out, tako_client *client, const tako_call *request,
             const struct call_terms *terms, tako_error *error);

/* To wait for a *_start() function: give it call_keep_answer() and one of these. */
struct awaited_call {
    bool done;
    int code;
    json_t **out;
    tako_error *error;
};

void call_keep_answer(json_t *answer, const tako_error *error, void *payload);
/* `started` is what that function returned. */
int call_await(tako_client *client, struct awaited_call *awaited, int started);
