/* The end of messages that have waited for longer than their queue keeps them. */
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
    struct expired expired; /* in the last one */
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

static void report(const char *uid, enum fate fate, uint64_t count, const char *what)
{
    CLEANUP(version_release_pointer) struct version *version = NULL;
    CLEANUP(pool_free) struct pool pool = {0};
    struct audience audience = {.queue = uid};

    if (count == 0)
        return;
    message_fates[fate] += count;
    if (await_read(&pool, find_audience, &audience) == STORE_OK && audience.worker &&
        version_select(audience.worker, &version) == FOUND) {
        worker_log(version, "warn",
                   "queue %s: %" PRIu64 " expired after messageRetentionSeconds, and %s",
                   audience.queue_name ?: uid, count, what);
        return;
    }

    AUTO_FREE char *number = xasprintf("%" PRIu64, count);
    log_warn("messages expired", "resource", uid, "space", audience.space, "name",
             audience.queue_name, "count", number, "fate", what);
}

void queue_report_expired(const char *uid, struct expired count)
{
    report(uid, FATE_EXPIRED, count.discarded, "discarded");
    report(uid, FATE_DEAD_LETTERED, count.dead_lettered, "moved to the dead-letter queue");
}

void expired_add(struct expired *sum, struct expired more)
{
    sum->discarded += more.discarded;
    sum->dead_lettered += more.dead_lettered;
}

/* The Form has only those discarded that were never delivered. */
void message_expire(struct txn *txn, const struct message *message, const struct queue_row *queue,
                    struct expired *count)
{
    if (message->attempts == 0) {
        store_delete_message(txn, message);
        count->discarded++;
    } else if (message_exhaust(txn, message, queue) == FATE_DISCARDED) {
        count->discarded++;
    } else {
        count->dead_lettered++;
    }
}

bool queue_expect_expiry(struct txn *txn, struct queue_row *queue, int64_t time)
{
    if (queue->sweep_at && queue->sweep_at <= time)
        return false;
    queue->sweep_at = time;
    duty_set(txn, &retention_duty, queue->uid, STR(""), time);
    return true;
}

/* Returns whether there may be more. */
static bool expire_some(struct txn *txn, const struct queue_row *queue, int64_t now,
                        struct expired *expired)
{
    struct message messages[EXPIRED_AT_ONCE];
    size_t count =
        store_list_expired(txn, queue->uid, now - queue->retention, messages, EXPIRED_AT_ONCE);

    for (size_t i = 0; i < count; i++)
        message_expire(txn, &messages[i], queue, expired);
    return count == EXPIRED_AT_ONCE;
}

static void sweep_some(struct txn *txn, void *context)
{
    struct sweep *sweep = context;
    struct queue_row queue = {.uid = sweep->duty->owner};
    int64_t now = clock_now();

    sweep->expired = (struct expired){0};
    sweep->goes_on = false;
    if (duty_stands(txn, sweep->duty) && store_get_queue(txn, &queue)) {
        bool has_more = expire_some(txn, &queue, now, &sweep->expired);

        sweep->goes_on = has_more && sweep->commits < COMMITS_IN_A_SWEEP;
        if (sweep->goes_on)
            return;

        int64_t oldest = store_oldest_message(txn, queue.uid);
        int64_t pause = has_more ? 0 : SHORTEST_PAUSE_MILLISECONDS;
        queue.sweep_at = oldest ? MAX(oldest + queue.retention, now + pause) : 0;
        duty_set(txn, &retention_duty, queue.uid, STR(""), queue.sweep_at);
        store_put_queue(txn, &queue);
    }
    duty_end(txn, sweep->duty);
}

static void run(struct duty *duty)
{
    struct sweep sweep = {.duty = duty};
    struct expired expired = {0};

    do {
        sweep.commits++;
        if (await_write(&duty->pool, sweep_some, &sweep) != STORE_OK)
            break;
        expired_add(&expired, sweep.expired);
    } while (sweep.goes_on && !fiber_is_cancelled());
    queue_report_expired(duty->owner, expired);
}

const struct duty_kind retention_duty = {"retention", SWEEPS_AT_ONCE, SWEEPS_AT_ONCE, run};
