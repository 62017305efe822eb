#include "apps/queues/inspect.h"

#include "apps/items/items.h"
#include "apps/queues/queues.h"

enum {
    USUAL_PEEK = 10
};

struct look {
    struct queue_row queue;
    int64_t now, limit;
    json_t *result;
};

static void read_status(struct txn *txn, void *context)
{
    struct look *look = context;

    if (!store_get_queue(txn, &look->queue))
        return;

    struct message_counts counts = store_count_messages(txn, look->queue.uid, look->now);
    int64_t oldest = store_oldest_message(txn, look->queue.uid);
    look->result =
        json_pack("{sI sI sI so? ss? sb}", "ready", (json_int_t)counts.ready, "delayed",
                  (json_int_t)counts.delayed, "inFlight", (json_int_t)counts.held,
                  "oldestTimestampMillis", oldest ? json_integer(oldest) : NULL, "consumerUid",
                  look->queue.consumer, "delivering", look->queue.serving != 0);
}

static bool describe(const struct message *message, void *context)
{
    struct look *look = context;
    const char *state = message->visible > look->now ? "delayed" : "ready";
    AUTO_BUF encoded = {0};

    buf_put_base64(&encoded, message->body);
    json_array_append_new(look->result,
                          json_pack("{ss ss sI sI sI ss}", "id", message->id, "state",
                                    message->holder ? "inFlight" : state, "attempts",
                                    (json_int_t)message->attempts, "timestampMillis",
                                    (json_int_t)message->accepted, "visibleAtMillis",
                                    (json_int_t)message->visible, "base64", buf_str(&encoded).ptr));
    return true;
}

static void read_oldest(struct txn *txn, void *context)
{
    struct look *look = context;

    if (!store_get_queue(txn, &look->queue))
        return;
    look->result = json_array();
    store_list_messages(txn, look->queue.uid, look->now - look->queue.retention, look->limit,
                        describe, look);
}

static void answer(struct binding_call *call, transaction *read, int64_t limit)
{
    struct look look = {{.uid = call->uid}, clock_now(), .limit = limit};

    if (call_check_store(call, await_long_read(&call->pool, read, &look)) == 0) {
        if (look.result)
            call_answer(call, TAKE(look.result));
        else
            call_fail(call, "backend_unavailable", "this queue has been deleted");
    }
    json_decref(look.result);
}

void queue_status(struct binding_call *call)
{
    if (arguments_among(call, NULL) == 0)
        answer(call, read_status, 0);
}

void queue_peek(struct binding_call *call)
{
    int64_t limit = USUAL_PEEK;

    if (arguments_among(call, "limit") == 0 &&
        argument_number(call, "limit", 1, QUEUE_MAX_BATCH, &limit) == 0)
        answer(call, read_oldest, limit);
}
