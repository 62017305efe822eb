/* When a consumer's slots run. */
#include "apps/queues/queues.h"
#include "base/id.h"
#include "store/timers.h"

#include <sys/param.h>

/* The letters of `busy`. Slots past its end are free. */
#define BUSY "x"
#define FREE "."

enum {
    SPARE_MILLISECONDS = 30000 /* half of the shortest retention */
};

_Atomic uint64_t message_fates[FATE_COUNT];

const char *const fate_names[FATE_COUNT] = {
    [FATE_SENT] = "sent",           [FATE_ACKNOWLEDGED] = "acknowledged",
    [FATE_RETRIED] = "retried",     [FATE_DEAD_LETTERED] = "dead_lettered",
    [FATE_DISCARDED] = "discarded", [FATE_EXPIRED] = "expired",
};

struct message message_new(struct txn *txn, const struct queue_row *queue, int64_t delay)
{
    int64_t now = clock_now();

    return (struct message){queue->uid, now, id_new(txn_pool(txn), 'm'),
                            .visible = now + (delay < 0 ? queue->delay : delay)};
}

void queue_note_arrival(struct txn *txn, struct queue_row *queue, const struct message *soonest)
{
    bool changed = queue_expect_expiry(txn, queue, soonest->accepted + queue->retention);

    if (!queue->wake_at || soonest->visible < queue->wake_at)
        changed |= queue_wake_slot(txn, queue);
    if (changed)
        store_put_queue(txn, queue);
}

int64_t queue_next_batch(struct txn *txn, const struct queue_row *queue)
{
    if (!queue->serving)
        return NEVER;

    int64_t wanted = queue->batch_timeout ? queue->batch_size : 1;
    struct outlook outlook = store_get_outlook(txn, queue->uid, wanted);
    if (outlook.count == 0)
        return NEVER;

    /* A message must not expire while it waits for company. */
    int64_t latest = MAX(outlook.first, outlook.oldest + queue->retention - SPARE_MILLISECONDS);
    int64_t timeout = MIN(outlook.first + queue->batch_timeout, latest);
    return MIN(timeout, outlook.count == wanted ? outlook.last : NEVER);
}

bool queue_wake_slot(struct txn *txn, struct queue_row *queue)
{
    int64_t slot = (int64_t)strspn(queue->busy ?: "", BUSY);

    if (slot >= queue->concurrency)
        return false;

    /* Never in the past, which would put an old backlog ahead of other queues. */
    int64_t due = queue_next_batch(txn, queue);
    due = MAX(due, clock_now());
    if (due >= (queue->wake_at ?: NEVER))
        return false;

    AUTO_BUF name = {0};
    buf_put_int(&name, slot);
    duty_advance(txn, &slot_duty, queue->consumer, buf_str(&name), due);
    queue->wake_at = due;
    return true;
}

bool queue_mark_slot(struct txn *txn, struct queue_row *queue, int64_t slot, bool busy)
{
    AUTO_BUF letters = {0};

    buf_put(&letters, str_of(queue->busy));
    while (letters.len <= (size_t)slot)
        buf_puts(&letters, FREE);
    if ((letters.ptr[slot] == *BUSY) == busy)
        return false;
    letters.ptr[slot] = *(busy ? BUSY : FREE);
    queue->busy = pool_copy(txn_pool(txn), letters.ptr, letters.len);
    return true;
}

bool queue_is_busy(const struct queue_row *queue)
{
    return queue->busy && strstr(queue->busy, BUSY);
}

void queue_detach(struct txn *txn, struct queue_row *queue)
{
    store_drop_timers(txn, slot_duty.name, queue->consumer, QUEUE_MAX_CONCURRENCY);
    for (int64_t slot = 0; queue->busy && queue->busy[slot]; slot++)
        store_release_messages(txn, queue->uid, slot + 1, 0);
    *queue =
        (struct queue_row){queue->uid, queue->delay, queue->retention, .sweep_at = queue->sweep_at};
}
