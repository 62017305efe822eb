/* What this node does about its own lease, and about those of the others. */
#include "apps/nodes/folder.h"
#include "apps/nodes/nodes.h"
#include "apps/sandbox.h"
#include "base/log.h"

#include <signal.h>
#include <unistd.h>

enum {
    PAUSE_MILLISECONDS = 50
};

static struct {
    struct fiber *fiber;
    int64_t lapses; /* that have been dealt with */
    bool doubts;    /* some node may have gone */
    bool evicted;
    struct waiters resumed;
} guard;

static bool is_renewed(void)
{
    return clock_steady() < apps.engine->lease_end;
}

bool node_has_lease(void)
{
    return !own_home() || (is_renewed() && guard.lapses == apps.engine->lease_lapses);
}

void node_await_lease(void)
{
    while (!node_has_lease() && is_renewed() && guard.fiber && !guard.evicted &&
           !fiber_is_cancelled()) {
        fiber_wake(guard.fiber);
        waiters_wait(&guard.resumed, clock_steady() + PAUSE_MILLISECONDS);
    }
}

/* A node that hangs closes no connection, so the calls that wait for it end here. */
static void drop_lost_nodes(void)
{
    AUTO_POOL pool = {0};
    struct homes homes;

    guard.doubts = false;
    /* The store's return is announced too. */
    if (homes_read(&homes, &pool) && !guard.doubts)
        channels_cut(homes);
}

static void check_home(struct txn *txn, void *is_own)
{
    *(bool *)is_own = home_is_own(apps.engine, txn, &(struct home){0});
}

static void try_resuming(void)
{
    int64_t lapses = apps.engine->lease_lapses;
    AUTO_POOL pool = {0};
    bool is_own;

    if (await_read(&pool, check_home, &is_own) != STORE_OK)
        return;
    if (!is_own) {
        log_error("stopping: this node's home has been given up, or another folder has taken it",
                  "home", own_home());
        guard.evicted = true;
        kill(getpid(), SIGTERM);
        return;
    }
    catalog_hear(0);
    homes_doubt();
    guard.lapses = lapses;
    waiters_wake_all(&guard.resumed);
    log_info("this node has its lease again");
}

static void sit_out(void)
{
    log_warn("stopping all code, since this node's lease has run out");
    channels_cut((struct homes){0});
    sandboxes_halt(NO_LEASE);
    while (!node_has_lease() && !fiber_is_cancelled()) {
        if (is_renewed() && !guard.evicted)
            try_resuming();
        if (!node_has_lease())
            fiber_sleep(PAUSE_MILLISECONDS);
    }
}

static void check_others(void *unused)
{
    (void)unused;
    guard.doubts = true;
    fiber_wake(guard.fiber);
}

void lease_hear(int64_t form)
{
    if (form != 0 || !own_home())
        return;
    homes_doubt();
    loop_post(check_others, NULL);
}

static void watch_others(void *unused)
{
    (void)unused;
    while (!fiber_is_cancelled())
        if (guard.doubts)
            drop_lost_nodes();
        else
            fiber_park(NEVER);
}

/* It waits for nothing else while the lease holds, so no hanging store can make it late. */
static void keep_guard(void *unused)
{
    struct fiber *watcher = fiber_fork(watch_others, unused);

    while (!fiber_is_cancelled()) {
        if (guard.doubts)
            fiber_wake(watcher);
        if (node_has_lease())
            fiber_park(apps.engine->lease_end);
        else
            sit_out();
    }
    fiber_cancel(watcher);
    fiber_join(watcher);
}

void lease_start(void)
{
    if (!own_home())
        return;
    channels_start(&apps.engine->seal_key, apps.engine->node);
    guard.fiber = fiber_fork(keep_guard, NULL);
}

void lease_stop(void)
{
    if (!own_home())
        return;
    fiber_cancel(guard.fiber);
    fiber_join(TAKE(guard.fiber));
    homes_forget();
    channels_stop();
}
