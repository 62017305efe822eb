/* AtLeastOnceQueue. Only the delete of a queue that has messages takes more than one commit. */
#include "apps/queues/queues.h"
#include "forms/edge.h"

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    struct queue_row queue = {.uid = change->uid};

    outcome->observed = json_pack("{sb}", "queueExists", change->action != ACTION_DELETE);
    if (change->action == ACTION_DELETE) {
        duty_drop(txn, &retention_duty, queue.uid, STR(""));
        if (!store_drop_queue(txn, queue.uid))
            outcome->verdict = VERDICT_SUCCEEDED;
        return;
    }
    store_get_queue(txn, &queue);
    queue.delay = json_get_int(change->spec, "deliveryDelaySeconds") * 1000;
    queue.retention = json_get_int(change->spec, "messageRetentionSeconds") * 1000;

    int64_t oldest = store_oldest_message(txn, queue.uid);
    if (oldest)
        queue_expect_expiry(txn, &queue, oldest + queue.retention);
    store_put_queue(txn, &queue);
    outcome->verdict = VERDICT_SUCCEEDED;
}

static void purge(const struct edge_call *call, struct outcome *outcome)
{
    if (edge_purge(call, outcome, store_purge_messages))
        outcome->verdict = VERDICT_SUCCEEDED;
}

const struct edge_form at_least_once_queue = {
    .descriptor = "forms/edge/at-least-once-queue-0.2.0.json",
    .behaviour = {.apply = apply},
    .lane = LANE_SLOW,
    .perform = purge,
};
