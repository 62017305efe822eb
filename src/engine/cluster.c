#include "engine/cluster.h"

#include "base/thread.h"
#include "engine/lane.h"
#include "engine/recovery.h"
#include "store/cluster.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RENEWALS_PER_LEASE = 4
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

    /* If our own lease ran out, the database may have been away: the others get their turn first.
     */
    if (store_renew_lease(txn, &cluster->node, cluster->engine->store_options.lease_seconds))
        take_over(cluster, txn, store_remove_expired_nodes(txn));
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

static void *keep_lease(void *argument)
{
    struct cluster *cluster = argument;
    int64_t lease = cluster->engine->store_options.lease_seconds * 1000;

    while (bell_wait(&cluster->bell, lease / RENEWALS_PER_LEASE))
        commit(cluster, renew);
    return NULL;
}

static void hear(int64_t form, void *engine)
{
    lanes_wake(engine, form);
}

/* If two nodes had the same, one's start would reconcile the other's calls, which is still safe. */
static const char *place_of(struct engine *engine)
{
    char machine[HOST_NAME_MAX + 1] = "";
    struct stat folder = {0};

    gethostname(machine, sizeof machine - 1);
    stat(engine->store_options.folder, &folder);

    AUTO_FREE char *place =
        xasprintf("%s %ju:%ju", machine, (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino);
    return pool_copy(&engine->pool, place, strlen(place));
}

bool cluster_has_others(struct engine *engine, struct txn *txn)
{
    return store_is_shared(engine->store) && store_has_live_node_besides(txn, place_of(engine));
}

struct cluster *cluster_join(struct engine *engine, struct error *error)
{
    AUTO_FREE struct cluster *cluster = xmalloc(sizeof *cluster);

    *cluster = (struct cluster){engine, {engine->node, place_of(engine)}, .bell = BELL_INIT};
    if (commit(cluster, join) != STORE_OK) {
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
