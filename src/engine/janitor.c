#include "engine/janitor.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/secrets.h"

#include <sys/param.h>

enum {
    BATCH = 256, /* of each kind in a commit, so that requests are not held up */
    SHORTEST_PAUSE_MILLISECONDS = 250,
    LONGEST_PAUSE_MILLISECONDS = 60000, /* in case the clock is set */
};

struct janitor {
    struct engine *engine;
    pthread_t thread;
    struct bell bell;
    int64_t now, due;
};

/* Each returns when it next has something to do. */

static int64_t expire_inputs(const struct janitor *janitor, struct txn *txn)
{
    struct work work = {.engine = janitor->engine, .txn = txn};

    for (int i = 0; i < BATCH; i++) {
        /* A batch of large Resources would otherwise stay in memory together. */
        pool_free(txn_pool(txn));
        if (!store_next_with_inputs(txn, &work.op))
            return NEVER;
        if (work.op.inputs_expire > janitor->now)
            return work.op.inputs_expire;
        if (!work_load(&work))
            return NEVER;
        if (work.op.status == OP_QUEUED)
            work_await_inputs(&work, "expired");
        else
            inputs_drop(&work.op);
        work_save(&work);
    }
    return janitor->now;
}

static int64_t expire_operations(const struct janitor *janitor, struct txn *txn)
{
    struct operation op;

    for (int i = 0; i < BATCH; i++) {
        if (!store_next_finished(txn, &op))
            return NEVER;
        if (op.retain_until >= janitor->now)
            return op.retain_until + 1;
        store_delete_operation(txn, &op);
    }
    return janitor->now;
}

static void sweep(struct txn *txn, void *context)
{
    struct janitor *janitor = context;

    janitor->now = clock_now();
    int64_t inputs = expire_inputs(janitor, txn), operations = expire_operations(janitor, txn);
    janitor->due = MIN(inputs, operations);
}

/* Nothing made later can expire within the shorter lifetime, so nobody needs to wake us. */
static int64_t pause_after_sweep(const struct janitor *janitor)
{
    const struct settings *settings = janitor->engine->settings;
    int64_t lifetime = MIN(settings->private_input_seconds, settings->replay_window_seconds) * 1000;
    int64_t pause = MIN(janitor->due - janitor->now, MIN(lifetime, LONGEST_PAUSE_MILLISECONDS));

    return pause == 0 ? 0 : MAX(pause, SHORTEST_PAUSE_MILLISECONDS);
}

static void *sweep_forever(void *argument)
{
    struct janitor *janitor = argument;

    for (int64_t pause = 0; bell_wait(&janitor->bell, pause);) {
        AUTO_POOL pool = {0};
        bool swept = store_write(janitor->engine->store, &pool, sweep, janitor) == STORE_OK;

        pause = swept ? pause_after_sweep(janitor) : 1000;
    }
    return NULL;
}

struct janitor *janitor_start(struct engine *engine)
{
    struct janitor *janitor = xmalloc(sizeof *janitor);

    *janitor = (struct janitor){.engine = engine, .bell = BELL_INIT};
    janitor->thread = thread_start("janitor", sweep_forever, janitor);
    return janitor;
}

void janitor_stop(struct janitor *janitor)
{
    if (!janitor)
        return;
    bell_close(&janitor->bell);
    pthread_join(janitor->thread, NULL);
    free(janitor);
}
