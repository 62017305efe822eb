/* What becomes of a message that has been delivered. */
#include "apps/logs.h"
#include "apps/queues/batch.h"

void settlement_choose_rest(struct settlement *settlement, struct choice choice)
{
    struct batch *batch = settlement->batch;

    for (size_t i = 0; i < batch->count; i++) {
        if (batch->choices[i].kind == UNSETTLED)
            batch->choices[i] = choice;
        settlement->includes[i] = batch->choices[i].kind != UNSETTLED && !batch->choices[i].durable;
    }
}

enum fate message_exhaust(struct txn *txn, const struct message *message,
                          const struct queue_row *queue)
{
    struct queue_row dead_letters = {.uid = queue->dead_letters};

    if (!dead_letters.uid || !store_get_queue(txn, &dead_letters)) {
        store_delete_message(txn, message);
        return FATE_DISCARDED;
    }

    /* Nobody could be told that it would expire undelivered, so it goes without such a delay. */
    int64_t delay = dead_letters.delay < dead_letters.retention ? dead_letters.delay : 0;
    struct message moved = message_new(txn, &dead_letters, delay);
    store_move_message(txn, message, &moved);
    queue_note_arrival(txn, &dead_letters, &moved);
    return FATE_DEAD_LETTERED;
}

static enum fate settle(struct txn *txn, const struct message *message, const struct choice *choice,
                        const struct queue_row *queue)
{
    if (choice->kind == ACKNOWLEDGE) {
        store_delete_message(txn, message);
        return FATE_ACKNOWLEDGED;
    }
    if (message->attempts > queue->max_retries)
        return message_exhaust(txn, message, queue);

    int64_t delay = choice->delay < 0 ? queue->retry_delay : choice->delay;
    store_change_message(
        txn, message,
        &(struct message){.visible = clock_now() + delay, .attempts = message->attempts});
    return FATE_RETRIED;
}

void settlement_apply(struct txn *txn, struct settlement *settlement, const struct queue_row *queue)
{
    const struct batch *batch = settlement->batch;

    memset(settlement->fates, 0, sizeof settlement->fates);
    for (size_t i = 0; i < batch->count; i++)
        if (settlement->includes[i])
            settlement->fates[settle(txn, &batch->messages[i], &batch->choices[i], queue)]++;
}

static void log_exhausted(const struct settlement *settlement, enum fate fate, const char *what)
{
    const struct batch *batch = settlement->batch;

    if (settlement->fates[fate])
        worker_log(batch->call.version, "warn", "queue %s: %d out of retries and %s",
                   batch->queue_name, (int)settlement->fates[fate], what);
}

void settlement_confirm(struct settlement *settlement)
{
    struct batch *batch = settlement->batch;

    for (size_t i = 0; i < batch->count; i++)
        batch->choices[i].durable |= settlement->includes[i];
    for (size_t fate = 0; fate < FATE_COUNT; fate++)
        message_fates[fate] += settlement->fates[fate];
    log_exhausted(settlement, FATE_DEAD_LETTERED, "moved to the dead-letter queue");
    log_exhausted(settlement, FATE_DISCARDED, "discarded");
}
