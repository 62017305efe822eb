/*
 * The sweep. It sleeps until the store's indexes say that something is due.
 *
 * 1. A part is due no sooner than data.graceSeconds after it becomes pending or loose.
 * 2. Each sweep first puts off what its own node holds, so it never takes that.
 * 3. While a node holds anything it sweeps three times in that period, so no other node takes it.
 */
#include "apps/items/items.h"
#include "base/log.h"
#include "targets/blobs.h"

#include <sys/param.h>

enum {
    SHORTEST_PAUSE_MILLISECONDS = 250, /* so that what falls due together goes together */
    RETRY_MILLISECONDS = 5000,
    PIN_MILLISECONDS = 1000,
    LONGEST_PAUSE_MILLISECONDS = 3600000, /* another node may have left something, and gone */
};

static struct {
    struct fiber *fiber;
    int64_t next;
    LIST_HEAD(, hold) holds;
} sweeper;

struct sweep {
    int64_t now, due, next;
    struct buf held; /* of const char * */
    struct parts parts;
    size_t removed; /* the first so many of them */
};

static int64_t grace(void)
{
    return apps_number("/data/graceSeconds") * 1000;
}

int64_t sweeper_due(void)
{
    return clock_now() + grace();
}

void sweeper_expect(int64_t time)
{
    if (time >= sweeper.next)
        return;
    sweeper.next = time;
    if (sweeper.fiber && sweeper.fiber != fiber_self())
        fiber_wake(sweeper.fiber);
}

static void expect_renewal(void)
{
    sweeper_expect(clock_now() + grace() / 3);
}

void hold_begin(struct hold *hold, const char *content)
{
    hold->content = content;
    LIST_INSERT_HEAD(&sweeper.holds, hold, link);
    expect_renewal();
}

void hold_end(struct hold *hold)
{
    if (TAKE(hold->content))
        LIST_REMOVE(hold, link);
}

static void take_what_is_due(struct txn *txn, void *context)
{
    struct sweep *sweep = context;
    const char **held = (const char **)sweep->held.ptr;

    for (size_t i = 0; i < sweep->held.len / sizeof *held; i++)
        store_hold_content(txn, held[i], sweep->due);

    int64_t next_expiry = store_expire_items(txn, sweep->now, sweep->due);
    if (blobs_are_pinned(txn))
        sweep->next = sweep->now + PIN_MILLISECONDS;
    else
        sweep->parts = store_take_due_parts(txn, sweep->now, &sweep->next);
    sweep->next = MIN(sweep->next, next_expiry);
}

static void remove_blobs(void *context)
{
    struct sweep *sweep = context;
    struct error error;

    for (; sweep->removed < sweep->parts.count; sweep->removed++) {
        AUTO_FREE char *name = xasprintf(PART_BLOB "%s", sweep->parts.at[sweep->removed].id);

        if (blob_remove(apps.blobs, name, &error) < 0) {
            log_error("cannot remove a blob", "error", error.message);
            return;
        }
    }
}

static void forget_parts(struct txn *txn, void *context)
{
    const struct sweep *sweep = context;

    for (size_t i = 0; i < sweep->removed; i++)
        store_delete_part(txn, &sweep->parts.at[i]);
    /* One that resists goes to the back, so that it blocks no other. */
    if (sweep->removed < sweep->parts.count)
        store_loosen_part(txn, sweep->parts.at[sweep->removed].id, sweep->due);
}

static bool sweep_once(struct pool *pool, struct sweep *sweep)
{
    struct hold *hold;

    LIST_FOREACH(hold, &sweeper.holds, link) {
        const char *content = pool_text(pool, hold->content);

        buf_add(&sweep->held, (const void *)&content, sizeof content);
    }
    if (sweep->held.len)
        expect_renewal();
    if (await_write(pool, take_what_is_due, sweep) != STORE_OK)
        return false;
    if (!sweep->parts.count)
        return true;
    offload(remove_blobs, sweep);
    /* A part that was put off meanwhile keeps its row, so there may be more to do at once. */
    sweep->next = sweep->now;
    return await_write(pool, forget_parts, sweep) == STORE_OK &&
           sweep->removed == sweep->parts.count;
}

static void sweep_now(int64_t now)
{
    struct sweep sweep = {now, .due = now + grace()};
    AUTO_POOL pool = {0};

    sweeper.next = now + LONGEST_PAUSE_MILLISECONDS;
    if (!sweep_once(&pool, &sweep))
        sweeper_expect(now + RETRY_MILLISECONDS);
    else
        sweeper_expect(sweep.next <= now ? now
                                         : MAX(sweep.next, now + SHORTEST_PAUSE_MILLISECONDS));
    buf_free(&sweep.held);
}

static void sweep_forever(void *unused)
{
    (void)unused;
    while (!fiber_is_cancelled()) {
        int64_t now = clock_now();

        if (sweeper.next <= now)
            sweep_now(now);
        else
            fiber_park(clock_steady() + (sweeper.next - now));
    }
}

void sweeper_start(void)
{
    sweeper.next = 0;
    sweeper.fiber = fiber_fork(sweep_forever, NULL);
}

void sweeper_stop(void)
{
    struct fiber *fiber = TAKE(sweeper.fiber);

    fiber_cancel(fiber);
    fiber_join(fiber);
}
