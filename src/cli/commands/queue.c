/* The messages of an AtLeastOnceQueue. */
#include "wire/queue.h"

#include "base/clock.h"
#include "cli/data/data.h"
#include "cli/lookup.h"
#include "cli/output.h"

#include <sys/param.h>

#define KIND "AtLeastOnceQueue"

enum {
    SHOWN_BYTES = 60
};

static void add_time(struct table *table, int64_t time)
{
    AUTO_BUF text = {0};

    if (time)
        clock_format(&text, time);
    table_add(table, STYLE_PLAIN, "%s", time ? text.ptr : "-");
}

static void print_status(const json_t *status)
{
    AUTO_TABLE table = {0};

    table_start(&table, "READY,DELAYED,IN FLIGHT,OLDEST");
    table_add_json(&table, STYLE_PLAIN, json_object_get(status, "ready"));
    table_add_json(&table, STYLE_PLAIN, json_object_get(status, "delayed"));
    table_add_json(&table, STYLE_PLAIN, json_object_get(status, "inFlight"));
    add_time(&table, json_get_int(status, "oldestTimestampMillis"));
    table_print(&table);
    if (!json_get_text(status, "consumerUid"))
        note(STYLE_YELLOW, "Nothing is delivered: the queue has no consumer.");
    else if (!json_is_true(json_object_get(status, "delivering")))
        note(STYLE_YELLOW, "Nothing is delivered: its consumer's Worker has no Deployment.");
}

static int run_status(struct session *session)
{
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (remote_open(&remote, session, session->args[0], KIND) < 0 ||
        remote_call(&remote, "status", json_object(), (struct str){0}, &reply) < 0)
        return -1;
    if (session->format == FORMAT_TABLE)
        print_status(reply.result);
    else
        print_data(session->format, reply.result);
    return 0;
}

const struct command command_queue_status = {
    .name = "queue status",
    .arguments = "NAME",
    .summary = "Count a queue's messages by state, and say when the oldest was sent",
    .description = "NAME is the Resource's. For the binding JOBS of the app shop, `tako deploy` "
                   "names it shop-jobs. A message that waits for a retry counts as delayed.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Is it keeping up?", "tako queue status shop-jobs"}),
    .run = run_status,
};

static void add_row(struct table *table, const json_t *message, struct str body)
{
    AUTO_BUF start = {0};

    buf_put_escaped(&start, (struct str){body.ptr, MIN(body.len, SHOWN_BYTES)}, false);
    table_add_json(table, STYLE_PLAIN, json_object_get(message, "id"));
    table_add_json(table, STYLE_PLAIN, json_object_get(message, "state"));
    table_add_json(table, STYLE_PLAIN, json_object_get(message, "attempts"));
    add_time(table, json_get_int(message, "timestampMillis"));
    table_add(table, STYLE_PLAIN, "%s%s", buf_str(&start).ptr, body.len > SHOWN_BYTES ? "..." : "");
}

static void print_messages(const struct session *session, json_t *messages)
{
    AUTO_TABLE table = {0};
    json_t *message;
    size_t i;

    table_start(&table, "ID,STATE,ATTEMPTS,SENT,BODY");
    json_array_foreach(messages, i, message) {
        AUTO_BUF body = {0};

        buf_decode_base64(&body, member_str(message, "base64"));
        add_row(&table, message, buf_str(&body));
        if (json_object_set_new(message, "body", json_stringn(buf_str(&body).ptr, body.len)) == 0)
            json_object_del(message, "base64");
    }
    if (session->format != FORMAT_TABLE)
        print_data(session->format, messages);
    else if (json_array_size(messages) == 0)
        note(STYLE_DIM, "No messages.");
    else
        table_print(&table);
}

static int run_peek(struct session *session)
{
    AUTO_REPLY reply = {0};
    struct remote remote;
    int64_t limit = 0;

    if (flag_count(&limit, session, "limit") < 0)
        return -1;
    if (limit > QUEUE_MAX_BATCH)
        return error_set(&session->error, "--limit must be at most %d", QUEUE_MAX_BATCH);
    if (remote_open(&remote, session, session->args[0], KIND) < 0 ||
        remote_call(&remote, "peek",
                    json_pack("{so*}", "limit", limit ? json_integer(limit) : NULL),
                    (struct str){0}, &reply) < 0)
        return -1;
    print_messages(session, reply.result);
    return 0;
}

const struct command command_queue_peek = {
    .name = "queue peek",
    .arguments = "NAME",
    .summary = "Show a queue's oldest messages, and leave them as they are",
    .description = "With `-o json` or `-o yaml` each has its whole body: as `body`, or as `base64` "
                   "if it is not UTF-8.",
    .flags = FLAGS({"limit", 0, "COUNT", "show up to 100 instead of 10", false}, FLAG_UID),
    .examples = EXAMPLES({"What could not be handled", "tako queue peek shop-dead -o yaml"}),
    .run = run_peek,
};

static int read_delay(struct session *session, json_t *arguments)
{
    const char *text = flag_value(session, "delay");
    int64_t delay = 0;

    if (!text)
        return 0;
    if (!streq(text, "0") && !streq(text, "0s") && flag_duration(&delay, session, "delay") < 0)
        return -1;
    return json_object_set_new(arguments, "delaySeconds", json_integer((delay + 999) / 1000));
}

static int run_send(struct session *session)
{
    json_auto_t *arguments = json_object();
    AUTO_REPLY reply = {0};
    AUTO_BUF body = {0};
    struct remote remote;

    if (read_delay(session, arguments) < 0 ||
        typed_or_file(session, &body, "BODY", session->args[1], QUEUE_MAX_BODY_BYTES) < 0 ||
        remote_open(&remote, session, session->args[0], KIND) < 0 ||
        remote_call(&remote, "send", json_incref(arguments), buf_str(&body), &reply) < 0)
        return -1;

    json_auto_t *result = json_pack("{sO?}", "id", reply.result);
    report(session, result, "Sent %s to %s.", json_get_text(result, "id") ?: "it", remote.name);
    return 0;
}

const struct command command_queue_send = {
    .name = "queue send",
    .arguments = "NAME [BODY]",
    .summary = "Send a message to a queue",
    .flags = FLAGS({"file", 'f', "FILE", "take the body from a file, or from stdin for -", false},
                   {"delay", 0, "DURATION", "deliver it after this long, from 0 to 12h", false},
                   FLAG_UID),
    .examples = EXAMPLES({"In ten minutes", "tako queue send shop-jobs 'tidy up' --delay 10m"},
                         {"From a file", "tako queue send shop-jobs -f order.json"}),
    .run = run_send,
};
