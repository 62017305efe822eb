/* Idempotency keys. v1 compares a request's bytes, and a record dies with the Resource that it
 * reports. */
#include "api/v1/lane.h"
#include "base/clock.h"

#include <ctype.h>

enum {
    MAX_KEY_BYTES = 255
};

static bool is_key(struct str key)
{
    for (size_t i = 0; i < key.len; i++)
        if (!isgraph((unsigned char)key.ptr[i]))
            return false;
    return key.len >= 1 && key.len <= MAX_KEY_BYTES;
}

static const char *digest_of(struct task *task, struct buf *text)
{
    const char *digest = pool_text(&task->pool, digest_bytes(buf_str(text)).text);

    buf_truncate(text, 0);
    return digest;
}

static void describe_request(struct buf *text, const struct http_request *request)
{
    static const char *const fences[] = {GENERATION_HEADER, "If-Match", "If-None-Match"};
    struct str value;

    buf_printf(text, "%s ", request->method);
    buf_put(text, request->path);
    buf_putc(text, '?');
    buf_put(text, request->query);
    for (size_t i = 0; i < COUNT(fences); i++) {
        buf_putc(text, '\n');
        if (http_header(request, fences[i], &value))
            buf_put(text, value);
    }
    buf_putc(text, '\n');
    buf_put(text, buf_str(&request->body));
}

int replay_begin(struct exchange *exchange, const char *space, struct v1_replay *replay)
{
    struct task *task = &exchange->task;
    struct v1_replay earlier;
    AUTO_BUF text = {0};
    struct str key;

    if (http_header(exchange->request, "Idempotency-Key", &key) != 1 || !is_key(key))
        return refuse(&task->problem, INVALID_REQUEST,
                      "send one Idempotency-Key of 1 to 255 visible ASCII characters");
    buf_printf(&text, "%s\n%s\n", task->caller->principal.name, space ?: "");
    buf_put(&text, key);
    *replay = (struct v1_replay){.key = digest_of(task, &text), .space = space};
    describe_request(&text, exchange->request);
    replay->fingerprint = digest_of(task, &text);
    if (!store_v1_get_replay(task->txn, replay->key, &earlier))
        return 0;
    if (!streq(earlier.fingerprint, replay->fingerprint))
        return refuse(
            &task->problem, IDEMPOTENCY_CONFLICT,
            "this Idempotency-Key was used for other bytes; a new intent needs a new key");
    exchange->status = (unsigned)earlier.status;
    exchange->revision = earlier.revision;
    buf_put(&exchange->out, earlier.body);
    return 1;
}

void replay_end(struct exchange *exchange, struct txn *txn, struct v1_replay *replay)
{
    replay->expires = clock_now() + exchange->task.engine->settings->replay_window_seconds * 1000;
    replay->status = exchange->status;
    replay->revision = exchange->revision;
    replay->body = buf_str(&exchange->out);
    store_v1_add_replay(txn, replay);
}
