/* Discarding the messages that have waited for longer than their queue keeps them. */
#include "apps/queues/queues.h"

#include <sys/param.h>

enum {
    EXPIRED_AT_ONCE = 256,              /* so that other writes are not held up */
    SHORTEST_PAUSE_MILLISECONDS = 1000, /* so that what expires together goes together */
    SWEEPS_AT_ONCE = 8
};

struct sweep {
    const struct duty *duty;
    int64_t expired;
};

bool queue_expect_expiry(struct txn *txn, struct queue_row *queue, int64_t time)
{
    if (queue->sweep_at && queue->sweep_at <= time)
        return false;
    queue->sweep_at = time;
    duty_set(txn, &retention_duty, queue->uid, STR(""), time);
    return true;
}

static void sweep_some(struct txn *txn, void *context)
{
    struct sweep *sweep = context;
    struct queue_row queue = {.uid = sweep->duty->owner};
    int64_t now = clock_now();

    if (duty_stands(txn, sweep->duty) && store_get_queue(txn, &queue)) {
        sweep->expired =
            store_expire_messages(txn, queue.uid, now - queue.retention, EXPIRED_AT_ONCE);

        int64_t oldest = store_oldest_message(txn, queue.uid);
        int64_t pause = sweep->expired == EXPIRED_AT_ONCE ? 0 : SHORTEST_PAUSE_MILLISECONDS;
        queue.sweep_at = oldest ? MAX(oldest + queue.retention, now + pause) : 0;
        duty_set(txn, &retention_duty, queue.uid, STR(""), queue.sweep_at);
        store_put_queue(txn, &queue);
    }
    duty_end(txn, sweep->duty);
}

static void run(struct duty *duty)
{
    struct sweep sweep = {.duty = duty};

    if (await_write(&duty->pool, sweep_some, &sweep) == STORE_OK)
        message_fates[FATE_EXPIRED] += (uint64_t)sweep.expired;
}

const struct duty_kind retention_duty = {"retention", SWEEPS_AT_ONCE, SWEEPS_AT_ONCE, run};
