/*
 * A batch in the hands of runtime/events/queue.js. That gets a line of JSON and then the bodies,
 * and may call `settle` with {"batch": ID, "steps": [{"retry": BOOL, "message"?: INDEX, "delay"?:
 * S}]}. A step without a message is for all that are unsettled. The result says of each if it
 * counted.
 */
#include "apps/queues/batch.h"

#include "apps/binding.h"
#include "base/index.h"

#include <inttypes.h>

static struct index running;

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    version_release(batch->call.version);
    buf_free(&batch->bodies);
    pool_free(&batch->pool);
    free(batch);
}

static void write_head(struct buf *out, const struct batch *batch)
{
    buf_printf(out, "{\"batchId\":\"%s\",\"queue\":", batch->id);
    json_write_string(out, str_of(batch->queue_name));
    buf_puts(out, ",\"messages\":[");
    for (size_t i = 0; i < batch->count; i++) {
        const struct message *message = &batch->messages[i];

        buf_printf(out, "%s[\"%s\",%" PRId64 ",%" PRId64 ",%zu]", i ? "," : "", message->id,
                   message->accepted, message->attempts, message->body.len);
    }
    buf_puts(out, "]}\n");
}

enum handler_end batch_deliver(struct batch *batch, const char *worker)
{
    AUTO_BUF head = {0};

    write_head(&head, batch);
    batch->call =
        (struct handler_call){worker, "queue", buf_str(&head), .bytes = buf_str(&batch->bodies)};
    index_add(&running, batch);
    enum handler_end end = handler_call(&batch->call);
    index_remove(&running, batch);

    bool was_shielded = fiber_shield(true);
    while (batch->settling > 0)
        waiters_wait(&batch->settled, NEVER);
    fiber_shield(was_shielded);
    return end;
}

struct step {
    int64_t message; /* negative for all */
    struct choice choice;
};

static bool read_step(const json_t *given, const struct batch *batch, struct step *out)
{
    const json_t *message = json_object_get(given, "message");
    const json_t *delay = json_object_get(given, "delay"), *retry = json_object_get(given, "retry");
    int64_t seconds = -1;

    *out = (struct step){-1, {.kind = json_is_true(retry) ? RETRY : ACKNOWLEDGE}};
    if (!json_is_boolean(retry) || (message && !json_to_uint(message, &out->message)) ||
        (delay && !json_to_uint(delay, &seconds)) || seconds > QUEUE_MAX_DELAY_SECONDS)
        return false;
    out->choice.delay = seconds * 1000;
    return out->message < (int64_t)batch->count;
}

static bool take_step(struct settlement *settlement, const struct step *step)
{
    if (step->message < 0) {
        settlement_choose_rest(settlement, step->choice);
        return true;
    }

    struct choice *choice = &settlement->batch->choices[step->message];
    if (choice->durable || settlement->includes[step->message])
        return false;
    if (choice->kind == UNSETTLED)
        *choice = step->choice;
    settlement->includes[step->message] = true;
    return choice->kind == step->choice.kind;
}

struct commit {
    struct settlement settlement;
    bool stands;
};

static void apply(struct txn *txn, void *context)
{
    struct commit *commit = context;
    const struct batch *batch = commit->settlement.batch;
    struct queue_row queue = {.uid = batch->queue};

    commit->stands = duty_stands(txn, batch->duty) && store_get_queue(txn, &queue);
    if (!commit->stands)
        return;
    settlement_apply(txn, &commit->settlement, &queue);
    if (commit->settlement.fates[FATE_RETRIED] && queue_wake_slot(txn, &queue))
        store_put_queue(txn, &queue);
}

static void refuse_batch(struct binding_call *call)
{
    call_fail(call, "unknown_batch", "the delivery of this batch has ended");
}

static void settle(struct binding_call *call)
{
    struct batch *batch = index_find(&running, json_get_text(call->arguments, "batch") ?: "");
    const json_t *steps = json_object_get(call->arguments, "steps");
    struct commit commit = {.settlement.batch = batch};
    json_auto_t *counted = json_array();
    struct step step;

    if (!batch || !call->sandbox || batch->call.sandbox != call->sandbox) {
        refuse_batch(call);
        return;
    }
    for (size_t i = 0; i < json_array_size(steps); i++) {
        if (!read_step(json_array_get(steps, i), batch, &step)) {
            call_fail(call, "TypeError", "step %zu is no settlement of this batch", i);
            return;
        }
        json_array_append_new(counted, json_boolean(take_step(&commit.settlement, &step)));
    }

    batch->settling++;
    enum store_result result = await_write(&call->pool, apply, &commit);
    if (result == STORE_OK && commit.stands)
        settlement_confirm(&commit.settlement);
    batch->settling--;
    waiters_wake_all(&batch->settled);

    if (call_check_store(call, result) < 0)
        return;
    if (commit.stands)
        call_answer(call, TAKE(counted));
    else
        refuse_batch(call);
}

static const struct method methods[] = {{"settle", settle, FOR_WORKERS}, {0}};

const struct binding_kind batch_kind = {.name = "batch", .methods = methods};
