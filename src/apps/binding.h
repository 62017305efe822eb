/*
 * Calls on bindings. Each sandbox has a socket of its own to the Host, which says whose call it is;
 * the header Tako-Binding picks one of that Version's bindings, and nothing else can be reached.
 * The JavaScript in runtime/ is no boundary, so a method checks all that it is given.
 *
 *   request   GET or POST /METHOD?ARGUMENTS, a percent-encoded JSON object; the body is the payload
 *   200       the result, as JSON
 *   203       bytes, and perhaps a percent-encoded JSON result in the header Tako-Result
 *   204       only that header: a short result, for a sandbox, which takes long to read a body
 *   400       {"name", "message"}, for the Error
 */
#pragma once

#include "apps/catalog.h"
#include "net/service.h"

struct binding_call {
    struct visit *visit;
    const char *uid;         /* of the Resource that is called; NULL for a host_kinds[] one */
    struct version *version; /* the caller; NULL for a call through the API */
    struct sandbox *sandbox; /* likewise */
    json_t *arguments;
    bool is_forwarded; /* by another node */
    struct pool pool;
};

/* Who may call a method, besides the Host itself. */
enum audience {
    FOR_HOST_ONLY = 0,
    FOR_WORKERS = 1,
    FOR_API = 2, /* with `use`, and `read` or `write` as wire/methods.h says */
};

struct method {
    const char *name;
    void (*run)(struct binding_call *call);
    unsigned audience;
};

struct binding_kind {
    const char *name;  /* runtime/bindings/NAME.js makes its member of `env` */
    const char *field; /* of a WorkerVersion's spec */
    const char *form;
    const struct method *methods; /* ends with a zeroed row */
    /* Gets each request that is not for a method, as the Worker made it. May be NULL. */
    void (*forward)(struct binding_call *call);
    /*
     * Its Resources keep files on one node, their home, and every call is run there. One that comes
     * from another node has its `version`, but no `sandbox`.
     */
    bool has_home;
    const char *public_method; /* the one, if any, that answers a client instead of a caller */
};

/* The URLs of methods start so. */
#define METHOD_ORIGIN "http://tako.invalid"

/* Both end with NULL. Every sandbox has the second, each as the binding "@NAME". */
extern const struct binding_kind *const binding_kinds[], *const host_kinds[];

/* Answers a request that came on the socket of one of the Version's sandboxes. */
void binding_serve(struct visit *visit, struct version *version, struct sandbox *sandbox);

/* The same, once its binding is known. */
void binding_run(struct binding_call *call, const struct binding_kind *kind);
/* NULL if the kind has none of that name. */
const struct method *method_find(const struct binding_kind *kind, struct str name);

/* A method ends with one of these. Each takes over `result`. */

void call_answer(struct binding_call *call, json_t *result);
/* For JSON that is text already. */
void call_answer_text(struct binding_call *call, struct str result);
/* The caller writes and finishes the bytes. `result` may be NULL. */
struct outgoing *call_answer_bytes(struct binding_call *call, json_t *result, int64_t length);
void call_fail(struct binding_call *call, const char *name, const char *format, ...) PRINTF(3, 4);
/* Fails it as backend_unavailable, and returns -1, unless the result is STORE_OK. */
int call_check_store(struct binding_call *call, enum store_result result);

/* For `forward`: a response with the header Tako-Error, which no Worker can send. */
void call_refuse_delivery(struct binding_call *call);
/* The same for any call. For a method it is also a failure as backend_unavailable. */
void call_refuse(struct binding_call *call, const struct binding_kind *kind, const char *why);

/* local_call.c: a method called with everything in memory, as the API does. For fibers. */

struct local_call {
    const struct binding_kind *kind;
    const char *uid, *method;
    const json_t *arguments;
    struct str payload;
    size_t max_bytes; /* of the answer */

    /* For the caller to free. */
    bool failed;    /* then `result` is {"name", "message"} */
    json_t *result; /* may be NULL beside bytes */
    bool has_bytes;
    struct buf bytes;
};

void call_locally(struct local_call *call);
/* The same from another thread. Takes over `payload`. Returns the result, or NULL and why. */
json_t *call_from_thread(const struct binding_kind *kind, const char *uid, const char *method,
                         json_t *payload, struct error *error);
/* Appends the URL of a call. `arguments` may be NULL. */
void method_write_target(struct buf *out, const char *method, const json_t *arguments);
