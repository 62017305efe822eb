/*
 * Workers as the store has them, kept in memory: their Deployments and Versions. A committed change
 * is seen by every later call on its node, and on other nodes once the database has told them.
 * For fibers.
 */
#pragma once

#include "apps/apps.h"
#include "base/id.h"
#include "targets/needles.h"

#define MODULE_WORKER EDGE_FORM("ModuleWorker", "0.3.0")
#define WORKER_VERSION EDGE_FORM("WorkerVersion", "0.5.0")
#define WORKER_DEPLOYMENT EDGE_FORM("WorkerDeployment", "0.4.0")

enum {
    TOTAL_WEIGHT = 10000
};

struct binding {
    const char *name;
    const struct binding_kind *kind;
    const char *uid; /* of its target */
};

/* A WorkerVersion. All that comes from the store is fixed, so any thread may read that. */
struct version {
    const char *uid, *name, *space;
    const char *worker; /* its UID */
    json_t *spec;
    json_t *bundle;  /* the WorkerBundle's `observed`; NULL if it is static-only */
    json_t *secrets; /* NAME: value */
    struct assets *assets;
    struct binding *bindings;
    size_t binding_count;
    bool fetches; /* it declares `fetch` */

    bool lacks_secrets; /* they are lost, or its create has not ended */

    int references;
    int service_calls, fetches_under_way;
    bool selected;               /* as far as this node knows, a Deployment weights it */
    struct sandboxes *sandboxes; /* apps/sandbox.h's, NULL while it has none */
    int log_holders;             /* apps/logs.h's, like the next */
    struct needles needles;
    struct pool pool;
};

enum lookup {
    FOUND,
    NOT_THERE,   /* no such thing, or no active Deployment */
    UNAVAILABLE, /* the store is away, or the Version has lost something; the log says what */
};

/* Picks one by the weights of the Worker's active Deployment. Release it afterwards. */
enum lookup version_select(const char *worker, struct version **out);
/* Any Version, selected or not. */
enum lookup version_get(const char *uid, struct version **out);
struct version *version_hold(struct version *version);
void version_release(struct version *version);
DEFINE_CLEANUP(struct version, version_release)

/* Brings the Worker up to date with the last change. False if the store is away. */
bool worker_refresh(const char *worker);
/*
 * Halts the Worker's Versions that are not selected, on every node: all of them if `uid` is the
 * Worker's, or else that one, once it is not busy. False unless every node has confirmed it.
 */
bool versions_retire(const char *worker, const char *uid);

/* The Worker that an Endpoint or a custom domain serves under the name, which is in lower case. */
enum lookup worker_of_host(const char *hostname, char out[ID_LENGTH + 1]);

/* Grows with each change to a Resource of an Edge Form, so that other caches can follow. */
uint64_t catalog_epoch(void);

void catalog_start(void);
void catalog_stop(void);
void catalog_hear(int64_t form);
