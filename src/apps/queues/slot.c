/* A slot's run: batch after batch, each taken in the commit that settles the one before. */
#include "apps/queues/batch.h"
#include "apps/records.h"
#include "base/id.h"
#include "store/records.h"

enum {
    SLOTS_AT_ONCE = 2048,
    MAX_BATCH_BYTES = 1 << 20, /* so that many slots fit in the Host's memory, and a Worker's */
    SHIFT_MILLISECONDS = 5000, /* then it lines up again, in case other queues wait for room */
    STORE_PAUSE_MILLISECONDS = 250,
};

struct slot {
    struct duty *duty;
    int64_t number;
    const char *queue, *queue_name, *worker;
    struct expired expired; /* messages that this run found too old */
};

/* One commit of a run. */
struct turn {
    struct slot *slot;
    struct settlement settlement; /* without a batch, the run begins */
    int64_t refund;               /* of attempts, for what is left unsettled */
    enum {
        GO_ON,
        END,
        REPEAT /* the slot stays busy until then */
    } then;

    struct batch *next;
    int64_t since; /* what was accepted by then has expired */
    struct expired expired;
};

static void find_ends(struct txn *txn, void *context)
{
    struct slot *slot = context;
    json_auto_t *spec = spec_of(txn, slot->duty->owner);
    struct resource queue;

    if (!spec || !store_get_resource(txn, referent_uid(spec, "/queue"), &queue) || !queue.name)
        return;
    slot->queue = queue.uid;
    slot->queue_name = queue.name;
    slot->worker = pool_text(txn_pool(txn), referent_uid(spec, "/worker"));
}

static bool add_message(const struct message *message, void *context)
{
    struct turn *turn = context;
    struct batch *batch = turn->next;

    if (batch->bodies.len + message->body.len > MAX_BATCH_BYTES)
        return false;
    if (message->accepted > turn->since)
        buf_put(&batch->bodies, message->body);
    batch->messages[batch->count] = *message;
    batch->messages[batch->count++].body.ptr = NULL;
    return true;
}

static void take_batch(struct txn *txn, struct turn *turn, const struct queue_row *queue)
{
    struct batch *batch = turn->next;
    int64_t now = clock_now();
    size_t kept = 0;

    if (turn->slot->number >= queue->concurrency || !queue->serving ||
        (queue->batch_timeout && queue_next_batch(txn, queue) > now))
        return;
    turn->since = now - queue->retention;
    store_list_visible(txn, queue->uid, now, queue->batch_size, add_message, turn);
    for (size_t i = 0; i < batch->count; i++) {
        struct message waiting = batch->messages[i], held = waiting;

        if (waiting.accepted <= turn->since) {
            message_expire(txn, &waiting, queue, &turn->expired);
            continue;
        }
        held.attempts++;
        held.holder = turn->slot->number + 1;
        store_change_message(txn, &waiting, &held);
        batch->messages[kept++] = held;
    }
    batch->count = kept;
}

static void take_turn(struct txn *txn, void *context)
{
    struct turn *turn = context;
    const struct slot *slot = turn->slot;
    struct queue_row queue = {.uid = slot->queue};
    bool changed = !turn->settlement.batch;

    turn->expired = (struct expired){0};
    if (!duty_stands(txn, slot->duty) || !store_get_queue(txn, &queue))
        return;
    if (turn->settlement.batch)
        settlement_apply(txn, &turn->settlement, &queue);
    else
        queue.wake_at = 0;
    store_release_messages(txn, queue.uid, slot->number + 1, turn->refund);
    if (turn->then == REPEAT)
        return;
    if (turn->then == GO_ON)
        take_batch(txn, turn, &queue);
    if (turn->next->count == 0)
        duty_end(txn, slot->duty);
    changed |= queue_mark_slot(txn, &queue, slot->number, turn->next->count > 0);
    changed |= queue_wake_slot(txn, &queue);
    if (changed)
        store_put_queue(txn, &queue);
}

static struct batch *batch_new(const struct slot *slot)
{
    struct batch *batch = xcalloc(1, sizeof *batch);

    batch->id = id_new(&batch->pool, 'b');
    batch->duty = slot->duty;
    batch->queue = slot->queue;
    batch->queue_name = slot->queue_name;
    return batch;
}

/* Returns the next batch, or NULL. It outwaits a store that is away, to save what is settled. */
static struct batch *commit_turn(struct turn *turn)
{
    enum store_result result;

    do {
        batch_free(turn->next);
        turn->next = batch_new(turn->slot);
        result = await_write(&turn->next->pool, take_turn, turn);
    } while (result == STORE_UNAVAILABLE && fiber_sleep(STORE_PAUSE_MILLISECONDS));

    if (result == STORE_OK) {
        expired_add(&turn->slot->expired, turn->expired);
        if (turn->settlement.batch)
            settlement_confirm(&turn->settlement);
        if (turn->next->count > 0)
            return turn->next;
    }
    batch_free(turn->next);
    return NULL;
}

static struct batch *deliver(struct slot *slot, struct batch *batch, int64_t shift_end)
{
    enum handler_end end = batch_deliver(batch, slot->worker);
    struct turn turn = {slot, .settlement.batch = batch};
    struct choice rest = {.kind = UNSETTLED, .delay = -1};

    if (end == HANDLER_RETURNED)
        rest.kind = ACKNOWLEDGE;
    else if (end == HANDLER_FAILED || end == HANDLER_LOST)
        rest.kind = RETRY;
    else if (end != HANDLER_INTERRUPTED)
        turn.refund = 1;
    settlement_choose_rest(&turn.settlement, rest);

    if (rest.kind == UNSETTLED)
        turn.then = REPEAT;
    else if (fiber_is_cancelled() || clock_steady() > shift_end)
        turn.then = END;
    if (turn.refund && !fiber_is_cancelled())
        slot->duty->retry_at = handler_next_try(slot->duty->attempts);
    return commit_turn(&turn);
}

static void run(struct duty *duty)
{
    int64_t shift_end = clock_steady() + SHIFT_MILLISECONDS;
    struct slot slot = {.duty = duty};

    str_to_uint(duty->name, QUEUE_MAX_CONCURRENCY, &slot.number);
    if (await_read(&duty->pool, find_ends, &slot) != STORE_OK)
        return;
    if (!slot.queue) {
        duty_finish(duty);
        return;
    }
    for (struct batch *batch = commit_turn(&(struct turn){.slot = &slot}), *next; batch;
         batch = next) {
        next = deliver(&slot, batch, shift_end);
        batch_free(batch);
    }
    queue_report_expired(slot.queue, slot.expired);
}

const struct duty_kind slot_duty = {"slot", SLOTS_AT_ONCE, QUEUE_MAX_CONCURRENCY, run};
