#include "engine/cluster.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "engine/lane.h"
#include "engine/recovery.h"
#include "store/cluster.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RENEWALS_PER_LEASE = 4,
    MARGINS_PER_LEASE = 8, /* one is kept for stopping this node's code */
    MAX_BOOT_ID_BYTES = 64
};

struct cluster {
    struct engine *engine;
    struct node node;
    struct watch *watch;
    pthread_t thread;
    struct bell bell;
};

static void take_over(struct cluster *cluster, struct txn *txn, bool node_has_gone)
{
    /* Even one that left no call behind may have been the only one to know of some work. */
    if (recover_orphans(cluster->engine, txn) || node_has_gone)
        store_announce(txn, 0);
}

static void renew(struct txn *txn, void *context)
{
    struct cluster *cluster = context;

    if (store_renew_lease(txn, &cluster->node, cluster->engine->store_options.lease_seconds)) {
        take_over(cluster, txn, store_remove_expired_nodes(txn));
    } else if (!txn_has_failed(txn)) {
        /* The database may have been away, so the others get their turn before any is removed. */
        cluster->engine->lease_lapses++;
        store_announce(txn, 0);
    }
}

/* We hold the folder's lock, so whichever node was here before has ended. */
static void join(struct txn *txn, void *context)
{
    struct cluster *cluster = context;
    bool replaced = store_remove_nodes_at(txn, cluster->node.place);

    store_renew_lease(txn, &cluster->node, cluster->engine->store_options.lease_seconds);
    take_over(cluster, txn, replaced);
}

static void leave(struct txn *txn, void *context)
{
    struct cluster *cluster = context;

    take_over(cluster, txn, store_remove_nodes_at(txn, cluster->node.place));
}

static enum store_result commit(struct cluster *cluster, void (*run)(struct txn *, void *))
{
    AUTO_POOL pool = {0};

    return store_write(cluster->engine->store, &pool, run, cluster);
}

static enum store_result lease(struct cluster *cluster, void (*run)(struct txn *, void *))
{
    struct engine *engine = cluster->engine;
    int64_t asked_at = clock_steady(), length = engine->store_options.lease_seconds * 1000;
    enum store_result result = commit(cluster, run);

    if (result != STORE_OK)
        return result;
    if (engine->lease_end && clock_steady() >= engine->lease_end)
        engine->lease_lapses++;
    engine->lease_end = asked_at + length - length / MARGINS_PER_LEASE;
    return result;
}

static void *keep_lease(void *argument)
{
    struct cluster *cluster = argument;
    int64_t length = cluster->engine->store_options.lease_seconds * 1000;

    while (bell_wait(&cluster->bell, length / RENEWALS_PER_LEASE))
        lease(cluster, renew);
    return NULL;
}

static void hear(int64_t form, void *engine)
{
    lanes_wake(engine, form);
}

/* The kernel's boot id tells apart two machines that were cloned from one disk. */
static const char *place_of(struct engine *engine)
{
    char machine[HOST_NAME_MAX + 1] = "";
    AUTO_BUF boot = {0};
    struct stat folder = {0};
    struct error ignored;

    file_read(&boot, "/proc/sys/kernel/random/boot_id", MAX_BOOT_ID_BYTES, &ignored);
    gethostname(machine, sizeof machine - 1);
    stat(engine->store_options.folder, &folder);

    return pool_printf(&engine->pool, "%s %ju:%ju %s", machine, (uintmax_t)folder.st_dev,
                       (uintmax_t)folder.st_ino, buf_str(&boot).ptr);
}

bool cluster_has_others(struct engine *engine, struct txn *txn)
{
    return store_is_shared(engine->store) && store_has_live_node_besides(txn, place_of(engine));
}

struct cluster *cluster_join(struct engine *engine, struct error *error)
{
    AUTO_FREE struct cluster *cluster = xmalloc(sizeof *cluster);

    *cluster = (struct cluster){engine, {engine->node, place_of(engine)}, .bell = BELL_INIT};
    if (lease(cluster, join) != STORE_OK) {
        error_set(error, "cannot join the cluster");
        return NULL;
    }
    cluster->watch = watch_start(&engine->store_options, hear, engine);
    cluster->thread = thread_start("lease", keep_lease, cluster);
    return TAKE(cluster);
}

void cluster_stop_listening(struct cluster *cluster)
{
    if (cluster)
        watch_stop(cluster->watch);
}

void cluster_leave(struct cluster *cluster)
{
    if (!cluster)
        return;
    bell_close(&cluster->bell);
    pthread_join(cluster->thread, NULL);
    commit(cluster, leave);
    free(cluster);
}
