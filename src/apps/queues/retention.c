/* Discarding the messages that have waited for longer than their queue keeps them. */
#include "apps/logs.h"
#include "apps/queues/queues.h"
#include "apps/records.h"
#include "base/log.h"
#include "store/records.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    EXPIRED_AT_ONCE = 256,              /* so that other writes are not held up */
    SHORTEST_PAUSE_MILLISECONDS = 1000, /* so that what expires together goes together */
    COMMITS_IN_A_SWEEP = 256,           /* then it lines up again, behind other queues */
    SWEEPS_AT_ONCE = 8
};

struct sweep {
    const struct duty *duty;
    int commits;
    int64_t expired; /* in the last one */
    bool goes_on;
};

struct audience {
    const char *queue;
    const char *queue_name, *space, *worker; /* each may be NULL */
};

static void find_audience(struct txn *txn, void *context)
{
    struct audience *audience = context;
    struct queue_row row = {.uid = audience->queue};
    struct resource queue;

    if (!store_get_queue(txn, &row) || !store_get_resource(txn, row.uid, &queue))
        return;

    json_auto_t *consumer = spec_of(txn, row.consumer);
    audience->queue_name = queue.name;
    audience->space = queue.space;
    audience->worker = pool_text(txn_pool(txn), referent_uid(consumer, "/worker"));
}

void queue_report_expired(const char *uid, uint64_t count)
{
    CLEANUP(version_release_pointer) struct version *version = NULL;
    CLEANUP(pool_free) struct pool pool = {0};
    struct audience audience = {.queue = uid};

    if (count == 0)
        return;
    message_fates[FATE_EXPIRED] += count;
    if (await_read(&pool, find_audience, &audience) == STORE_OK && audience.worker &&
        version_select(audience.worker, &version) == FOUND) {
        worker_log(version, "warn",
                   "queue %s: %" PRIu64 " expired after messageRetentionSeconds, and discarded",
                   audience.queue_name ?: uid, count);
        return;
    }

    AUTO_FREE char *number = xasprintf("%" PRIu64, count);
    log_warn("messages expired", "resource", uid, "space", audience.space, "name",
             audience.queue_name, "count", number);
}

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

    sweep->expired = 0;
    sweep->goes_on = false;
    if (duty_stands(txn, sweep->duty) && store_get_queue(txn, &queue)) {
        sweep->expired =
            store_expire_messages(txn, queue.uid, now - queue.retention, EXPIRED_AT_ONCE);
        sweep->goes_on = sweep->expired == EXPIRED_AT_ONCE && sweep->commits < COMMITS_IN_A_SWEEP;
        if (sweep->goes_on)
            return;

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
    uint64_t expired = 0;

    do {
        sweep.commits++;
        if (await_write(&duty->pool, sweep_some, &sweep) != STORE_OK)
            break;
        expired += (uint64_t)sweep.expired;
    } while (sweep.goes_on && !fiber_is_cancelled());
    queue_report_expired(duty->owner, expired);
}

const struct duty_kind retention_duty = {"retention", SWEEPS_AT_ONCE, SWEEPS_AT_ONCE, run};
