/* QueueConsumer. Its settings are copied to its queue's row, so that a send reads only that. */
#include "forms/queue_consumer.h"

#include "apps/queues/queues.h"
#include "forms/serving.h"
#include "store/claims.h"

#define CLAIM_CONSUMER "consumer" /* of a queue, by its UID */

/* The others form no cycle, so this ends. */
static bool leads_to(struct txn *txn, const char *from, const char *to)
{
    struct queue_row queue = {.uid = from};

    while (queue.uid && !streq(queue.uid, to))
        queue.uid = store_get_queue(txn, &queue) ? queue.dead_letters : NULL;
    return queue.uid != NULL;
}

static int admit(const struct form_change *change, struct problem *problem)
{
    if (json_same(json_object_get(change->spec, "queue"),
                  json_object_get(change->spec, "deadLetterQueue")))
        return refuse(problem, INVALID_SPEC, "/spec/deadLetterQueue must differ from /spec/queue");
    return 0;
}

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    const char *queue = referent_uid(change->spec, "/queue");

    if (change->action == ACTION_DELETE)
        return 0;

    const char *holder = store_claim_holder(txn, CLAIM_CONSUMER, queue);
    if (holder && change->action == ACTION_CREATE)
        return refuse(problem, DEPENDENCY_CONFLICT, "/spec/queue has the consumer %s already",
                      holder);
    if (leads_to(txn, referent_uid(change->spec, "/deadLetterQueue"), queue))
        return refuse(problem, DEPENDENCY_CONFLICT,
                      "/spec/deadLetterQueue would make a cycle: its own dead letters lead back to "
                      "/spec/queue");
    return require_of_worker(txn, referent_uid(change->spec, "/worker"), NEED_QUEUE, NULL, problem);
}

static void set_serving(struct txn *txn, struct queue_row *queue, bool serving)
{
    queue->serving = serving;
    queue_wake_slot(txn, queue);
    store_put_queue(txn, queue);
}

static bool load_queue(struct txn *txn, const char *consumer, const json_t *spec,
                       struct queue_row *queue)
{
    *queue = (struct queue_row){.uid = referent_uid(spec, "/queue")};
    return store_get_queue(txn, queue) && queue->consumer && streq(queue->consumer, consumer);
}

void consumer_follow(struct txn *txn, const json_t *consumer, bool deployed)
{
    struct queue_row queue;

    if (load_queue(txn, json_get_text(consumer, "uid"), json_object_get(consumer, "spec"), &queue))
        set_serving(txn, &queue, deployed);
}

static void attach(struct txn *txn, const struct form_change *change, struct queue_row *queue)
{
    json_auto_t *versions = selected_versions(txn, referent_uid(change->spec, "/worker"));

    queue->consumer = change->uid;
    queue->dead_letters = referent_uid(change->spec, "/deadLetterQueue");
    queue->batch_size = json_get_int(change->spec, "maxBatchSize");
    queue->batch_timeout = json_get_int(change->spec, "maxBatchTimeoutSeconds") * 1000;
    queue->concurrency = json_get_int(change->spec, "maxConcurrency");
    queue->max_retries = json_get_int(change->spec, "maxRetries");
    queue->retry_delay = json_get_int(change->spec, "retryDelaySeconds") * 1000;
    store_add_claim(txn, CLAIM_CONSUMER, queue->uid, change->uid);
    set_serving(txn, queue, versions != NULL);
}

/* A delete with handlers to stop gets no verdict, and keeps its claim until they have. */
static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    struct queue_row queue;
    bool is_attached = load_queue(txn, change->uid, change->spec, &queue);
    bool is_busy = queue_is_busy(&queue);

    outcome->observed = json_pack("{sb sb sb}", "queueExists", true, "workerExists", true,
                                  "consumerAttached", change->action != ACTION_DELETE);
    if (change->action != ACTION_DELETE) {
        attach(txn, change, &queue);
        outcome->verdict = VERDICT_SUCCEEDED;
    } else if (is_attached) {
        queue_detach(txn, &queue);
        store_put_queue(txn, &queue);
        if (!is_busy) {
            store_drop_claims(txn, change->uid);
            outcome->verdict = VERDICT_SUCCEEDED;
        }
    }
}

/* A run that this does not reach can settle nothing, so its messages are safe to deliver again. */
static void stop_handlers(const struct edge_call *call, struct outcome *outcome)
{
    if (confirm_halt(call->uid, outcome))
        end_by_releasing_claims(call, outcome);
}

const struct edge_form queue_consumer = {
    "forms/edge/queue-consumer-0.3.0.json",
    .behaviour = {.admit = admit, .relate = relate, .apply = apply},
    .perform = stop_handlers,
};
