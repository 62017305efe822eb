/*
 * The engine accepts changes, and carries each Operation to its end. It knows no HTTP and no
 * particular Form. docs/architecture.md follows a request through it.
 */
#pragma once

#include "engine/keys.h"
#include "engine/settings.h"
#include "engine/target.h"
#include "store/records.h"
#include "wire/v1.h"

#include <pthread.h>
#include <stdatomic.h>

struct work;

struct engine {
    const struct settings *settings;
    struct store_options store_options;
    struct store *store;
    struct cluster *cluster; /* NULL unless the store is shared */
    int64_t node;            /* this run of this process */
    int64_t claims;          /* that it has made on Operations; for the writer only */
    int64_t least_fence;     /* of any call since the last restore; for the writer only */
    /* On a shared store: no other node takes this one for lost before that clock_steady() time. */
    _Atomic int64_t lease_end;
    _Atomic int64_t lease_lapses; /* how often they may have; it grows before `lease_end` does */
    const char *host_id;
    struct key seal_key;    /* encrypts private inputs and targets' state */
    struct key compare_key; /* compares private inputs, and signs cursors */
    struct callers *callers;
    struct janitor *janitor;
    struct pool pool;

    struct lane *lanes;
    struct form *_Atomic forms; /* only grows, so only its writers take the mutex */
    pthread_mutex_t mutex;
    void (*_Atomic listener)(int64_t form); /* hears what lanes_wake() does; may be NULL */
    /* Hears, in the same commit, that a v1 Operation has ended or a v1 Resource was observed. */
    void (*follow_v1)(struct work *work);

    atomic_int absent_drivers; /* configured, but their Forms are not known yet */
    _Atomic uint64_t calls[VERB_COUNT][VERDICT_COUNT];
};

enum engine_mode {
    ENGINE_SERVE,
    ENGINE_NEW_ADMIN_TOKEN, /* writes a new FOLDER/admin.token */
    ENGINE_REPLACE_KEYS,    /* gives up on any key that is lost */
    ENGINE_RESTORE,         /* for a copy, whose original may have gone on working */
};

/* Opens the store and the keys, or makes them; what was running becomes `reconciling`. */
struct engine *engine_open(const char *folder, const struct settings *settings,
                           enum engine_mode mode, struct error *error);

/* Stopping, in order. engine_close() alone does it all, without waiting. */

/* Starts no more calls to targets. */
void engine_pause(struct engine *engine);
/* Waits for the calls under way, until that clock_steady() time. */
void engine_drain(struct engine *engine, int64_t deadline);
/* Ends them, so that their Operations are reconciled at the next start. */
void engine_cancel(struct engine *engine);
/* Cancels them, and waits until no call or thread of the lanes is left. */
void engine_halt(struct engine *engine);
void engine_close(struct engine *engine);
