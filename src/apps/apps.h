/* Running applications: what their parts share. The process has one, as it has one loop. */
#pragma once

#include "engine/engine.h"
#include "net/loop.h"
#include "targets/blobs.h"

#define EDGE_FORMS "https://edge.forms.takoform.com/forms/"
#define EDGE_FORM(kind, version) EDGE_FORMS kind "/" version "/"

/* Fixed from apps_start() on, so any thread may read it. */
struct apps {
    struct engine *engine;
    struct blobs *blobs;
    const char *folder;
    const json_t *config; /* the configuration file, with its defaults filled in */
    int gateway_port;
};

extern struct apps apps;

/* From the main thread. It takes over `blobs`. apps_stop() follows, whatever this returns. */
int apps_start(struct engine *engine, struct blobs *blobs, const json_t *config, int gateway_port,
               struct error *error);
void apps_stop(void);

/* A value of the configuration, such as "/workers/idleSeconds". */
const json_t *apps_setting(const char *pointer);
int64_t apps_number(const char *pointer);
/* Of one that is in seconds. */
int64_t apps_milliseconds(const char *pointer);

/* Whether a backup may still need what the store no longer does. Then no blob is removed. */
bool blobs_are_pinned(struct txn *txn);

/* await.c: a fiber's transactions. `run` may be on another thread, so it touches only `context`. */

typedef void transaction(struct txn *txn, void *context);

/* For a few rows. */
enum store_result await_read(struct pool *pool, transaction *run, void *context);
enum store_result await_long_read(struct pool *pool, transaction *run, void *context);
/* Joins the next group commit, and returns once that is durable. */
enum store_result await_write(struct pool *pool, transaction *run, void *context);
