/* One request and its answer, as a route sees them. */
#pragma once

#include "api/api.h"
#include "engine/change.h"

enum {
    MAX_SEGMENTS = 3,
    MAX_PARAMETERS = 5,
    MAX_ROUTES = 160
};

/* Upper bounds in microseconds; the last bucket has none. */
#define LATENCY_BOUNDS                                                                             \
    {                                                                                              \
        250, 1000, 5000, 25000, 100000, 500000, 2500000                                            \
    }
enum {
    LATENCY_BUCKETS = 8
};

struct route_stats {
    _Atomic uint64_t answers[4]; /* 2xx to 5xx */
    _Atomic uint64_t latencies[LATENCY_BUCKETS], microseconds;
};

struct api {
    struct engine *engine;
    const char *origin;
    bool is_local;
    /* The last is for requests that match none. */
    const struct route *routes[MAX_ROUTES];
    struct route_stats stats[MAX_ROUTES];
    size_t route_count;
};

struct exchange {
    struct task task;
    struct api *api;
    struct http_request *request;
    const struct route *route;
    size_t route_index;
    int64_t began;
    struct errand errand; /* to the store */

    const char *segments[MAX_SEGMENTS];     /* what the path has for the route's stars */
    const char *parameters[MAX_PARAMETERS]; /* in the route's order; see query_get() */
    json_t *body;
    struct str bytes; /* those after its line; none if the body was JSON alone */
    struct change change;
    bool again;  /* while its `write` leaves this set, it runs in one more commit */
    void *state; /* from one of the route's steps to the next; best kept in task.pool */

    unsigned status;          /* 200 unless set */
    const char *content_type; /* JSON unless set */
    /* With a content_type: if not no-store, and if not the policy of a page without scripts. */
    const char *cache_control, *policy;
    const char *operation_id; /* for `Location` */
    int64_t revision;         /* for `ETag`, unless 0 */
    struct buf out;
};

enum route_flags {
    BODY = 1,           /* a JSON object */
    OFFERINGS = 2,      /* the capability */
    NEW_NAME = 4,       /* the path gives a name, so a malformed one is 400 and not 404 */
    WHILE_STOPPING = 8, /* it still answers during a drain */
    LONG_READ = 16,     /* `read` runs on another thread, so that short requests pass it */
    FORM_PAGE = 32,     /* its paths are those for which docs_of_form() has a page */
    WITHOUT_STORE = 64, /* if `read` fails, the answer is what `prepare` wrote */
    RAW_BODY = 128,     /* any bytes, in request->body; with BODY, they may follow a line of it */
    IN_V1 = 256,        /* it reaches that lane's records, and no others */
    V1_WIRE = 512, /* 404 while the lane is off; it checks its segments and parameters itself */
    OPEN_LOCALLY = 1024, /* it needs a token, but not from this machine to a local origin */
};

/* Under /apis/ it needs a token, and has `read` or `write`. Its steps run in this order, until one
 * refuses. */
struct route {
    const char *method, *path; /* in the path, a star stands for one name */
    unsigned flags;
    const char *parameters[MAX_PARAMETERS];
    int (*prepare)(struct exchange *exchange);
    void (*foresee)(struct exchange *exchange); /* see store/records.h */
    int (*read)(struct exchange *exchange);     /* with task.txn */
    int (*write)(struct exchange *exchange);    /* with task.txn, on the writer's thread */
    int (*finish)(struct exchange *exchange); /* on the applications' loop; stopping waits for it */
    size_t max_body;                          /* if not limits.maxRequestBytes */
    const char *audit;                        /* logged once the write is committed */
};

/* Each table ends with a zeroed row. */
extern const struct route v2_routes[], extension_routes[], admin_routes[], service_routes[];
extern const struct route application_routes[];
extern const struct route upload_routes[], call_routes[];
extern const struct route log_routes[], class_routes[];

extern const struct route console_routes[], survey_routes[];

/* exchange.c */

/* Appends the value, which it releases, as the answer. Returns 0. */
int exchange_answer(struct exchange *exchange, json_t *value);

/* uploads.c */

/* In a write: a hold for uploads that are made or prolonged now. */
struct hold upload_hold(const char *space);
/* In a fiber: keeps the request's body, if it has that SHA-256, as an upload of the Space. */
int upload_keep(struct exchange *exchange, const char *space, const char *digest);

/* router.c */

/* Sets the route and its segments, or refuses with 404 or 405. */
int route_find(struct exchange *exchange);
/* The methods that the request's path has, for `Allow`. */
void route_methods(const struct exchange *exchange, struct buf *out);

/* query.c */

/* Decodes the query, and checks each parameter by the grammar of its name. */
int query_parse(struct exchange *exchange);
/* NULL if it was not given. */
const char *query_get(const struct exchange *exchange, const char *name);
int query_require(struct exchange *exchange, const char *name, const char **out);

/* metrics.c */

void metrics_count(struct exchange *exchange, unsigned status);
int metrics_write(struct exchange *exchange);
int metrics_write_stored(struct exchange *exchange);

/* docs.c */

int docs_write(struct exchange *exchange);
/* The documentation of the served Form whose URL the request is for; `ptr` is NULL if none. */
struct str docs_of_form(const struct exchange *exchange);
int docs_write_form(struct exchange *exchange);
