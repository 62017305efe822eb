/* The binding of an AtLeastOnceQueue. A batch's payload is its bodies, one after another. */
#include "apps/binding.h"
#include "apps/queues/inspect.h"
#include "apps/queues/queues.h"

#include <inttypes.h>
#include <sys/param.h>

#define INVALID_BODY "invalid_body"

struct sending {
    const char *queue;
    struct outbound {
        int64_t length, delay;
    } entries[QUEUE_MAX_BATCH];
    size_t count;
    struct buf bodies;
    int64_t retention, longest_delay;
    json_t *ids; /* NULL if the queue is gone, or they could not be delivered */
};

static void sending_free(struct sending *sending)
{
    buf_free(&sending->bodies);
    json_decref(sending->ids);
}

/* `others` is how many keys it must have besides delaySeconds. */
static int add_entry(struct binding_call *call, struct sending *sending, const json_t *given,
                     size_t others, int64_t length)
{
    const json_t *delay = json_object_get(given, "delaySeconds");
    int64_t seconds = -1;

    if (length < 0 || json_object_size(given) != others + (delay != NULL)) {
        call_fail(call, INVALID_BODY,
                  "a message has a body of known length, and no option but "
                  "delaySeconds");
        return -1;
    }
    if (delay && (!json_to_uint(delay, &seconds) || seconds > QUEUE_MAX_DELAY_SECONDS)) {
        call_fail(call, INVALID_BODY, "delaySeconds must be a whole number from 0 to %d",
                  QUEUE_MAX_DELAY_SECONDS);
        return -1;
    }
    if (length > QUEUE_MAX_BODY_BYTES) {
        call_fail(call, "message_too_large", "a body may have %d bytes", QUEUE_MAX_BODY_BYTES);
        return -1;
    }
    sending->entries[sending->count++] = (struct outbound){length, seconds * 1000};
    return 0;
}

static int64_t longest_delay(const struct sending *sending, const struct queue_row *queue)
{
    int64_t longest = 0;

    for (size_t i = 0; i < sending->count; i++) {
        int64_t own = sending->entries[i].delay;

        longest = MAX(longest, own < 0 ? queue->delay : own);
    }
    return longest;
}

static void add_messages(struct txn *txn, void *context)
{
    struct sending *sending = context;
    struct queue_row queue = {.uid = sending->queue};
    struct message soonest = {.visible = NEVER};
    const char *body = buf_str(&sending->bodies).ptr;

    if (!store_get_queue(txn, &queue))
        return;
    sending->retention = queue.retention;
    sending->longest_delay = longest_delay(sending, &queue);
    if (sending->longest_delay >= queue.retention)
        return;
    sending->ids = json_array();
    for (size_t i = 0; i < sending->count; i++) {
        struct message message = message_new(txn, &queue, sending->entries[i].delay);

        message.body = (struct str){body, (size_t)sending->entries[i].length};
        body += message.body.len;
        store_add_message(txn, &message);
        json_array_append_new(sending->ids, json_string_nocheck(message.id));
        if (message.visible < soonest.visible)
            soonest = message;
    }
    queue_note_arrival(txn, &queue, &soonest);
}

static int accept_messages(struct binding_call *call, struct sending *sending)
{
    size_t total = 0;

    for (size_t i = 0; i < sending->count; i++)
        total += (size_t)sending->entries[i].length;
    if (incoming_collect(&call->visit->request, &sending->bodies, total) != 0 ||
        sending->bodies.len != total) {
        call_fail(call, INVALID_BODY, "the bytes are not as long as the messages say");
        return -1;
    }
    if (call_check_store(call, await_write(&call->pool, add_messages, sending)) < 0)
        return -1;
    if (!sending->ids && sending->retention) {
        call_fail(call, INVALID_BODY,
                  "a message would expire undelivered: its delay is %" PRId64
                  " s, and the queue's messageRetentionSeconds is %" PRId64,
                  sending->longest_delay / 1000, sending->retention / 1000);
        return -1;
    }
    if (!sending->ids) {
        call_fail(call, "backend_unavailable", "this queue has been deleted");
        return -1;
    }
    message_fates[FATE_SENT] += sending->count;
    return 0;
}

static void send_one(struct binding_call *call)
{
    CLEANUP(sending_free) struct sending sending = {.queue = call->uid};
    int64_t length = call->visit->request.length;

    if (add_entry(call, &sending, call->arguments, 0, length == NO_BODY ? 0 : length) == 0 &&
        accept_messages(call, &sending) == 0)
        call_answer(call, json_incref(json_array_get(sending.ids, 0)));
}

static void send_batch(struct binding_call *call)
{
    CLEANUP(sending_free) struct sending sending = {.queue = call->uid};
    const json_t *messages = json_object_get(call->arguments, "messages"), *given;
    size_t count = json_array_size(messages), i;

    if (count == 0 || count > QUEUE_MAX_BATCH || json_object_size(call->arguments) != 1) {
        call_fail(call, count > QUEUE_MAX_BATCH ? "batch_too_large" : INVALID_BODY,
                  "a batch is 1 to %d messages", QUEUE_MAX_BATCH);
        return;
    }
    json_array_foreach(messages, i, given) {
        int64_t length = -1;

        json_to_uint(json_object_get(given, "length"), &length);
        if (add_entry(call, &sending, given, 1, length) < 0)
            return;
    }
    if (accept_messages(call, &sending) == 0)
        call_answer(call, TAKE(sending.ids));
}

static const struct method methods[] = {
    {"send", send_one, FOR_WORKERS | FOR_API},
    {"sendBatch", send_batch, FOR_WORKERS | FOR_API},
    {"status", queue_status, FOR_API},
    {"peek", queue_peek, FOR_API},
    {0},
};

const struct binding_kind queue_kind = {
    .name = "queue",
    .field = "queueProducerBindings",
    .form = AT_LEAST_ONCE_QUEUE,
    .methods = methods,
};
