/* Requests. One that has left is always awaited, so that an interruption loses no UID. */
#include "base/uri.h"
#include "cli/conform/run.h"
#include "cli/output.h"

#include <poll.h>

enum {
    FIRST_BACKOFF_MS = 10,
    LAST_BACKOFF_STEP = 8,
    MAX_FAILED_ATTEMPTS = 6,
    UNREACHABLE_MS = 10000,
};

static void keep_response(tako_response *response, void *payload)
{
    struct reply *reply = payload;
    struct error ignored;

    tako_response_free(reply->response);
    json_decref(reply->json);
    reply->response = response;
    reply->status = response->status;
    reply->in_doubt |= response->sent && (!response->status || response->status >= 500);
    reply->json = json_parse((struct str){response->body, response->body_size},
                             JSON_ROUND_NUMBERS | JSON_WRAPPED, &ignored);
}

static void start(struct run *run, struct reply *reply)
{
    const struct call *call = &reply->call;
    const char *body = call->raw || !call->body ? call->raw : json_text(run, call->body);
    const char *headers[5] = {0}, **header = headers;

    if (body)
        *header++ = text(run, "Content-Type: %s",
                         call->content_type ? call->content_type : "application/json");
    if (call->key)
        *header++ = text(run, "Idempotency-Key: %s", call->key);
    if (call->generation)
        *header++ = text(run, "Takoform-Expected-Generation: %s", call->generation);
    if (call->credential && *call->credential)
        *header++ = text(run, "Authorization: %s", call->credential);

    tako_request request = {
        TAKO_INIT,
        .method = call->method,
        .target = streq(call->path, DISCOVERY_PATH)
                      ? call->path
                      : text(run, "%s%s", run->discovery->base_path, call->path),
        .headers = headers,
        .body = body,
        .body_size = str_of(body).len,
        .anonymous = call->credential != NULL,
        .hang_up = call->hang_up,
    };
    if (tako_request_start(reply->actor->client, &request, keep_response, reply,
                           &run->session->api) < 0)
        stop(run, "%s", run->session->api.message);
}

static bool asks_to_wait(const struct reply *reply)
{
    return reply->status == 429 || reply->status == 503;
}

/* A gateway or a broken connection proves nothing, unless it happens each time. */
static bool is_worth_repeating(const struct reply *reply, int attempts)
{
    if (!reply->response || !reply->response->sent || asks_to_wait(reply))
        return true;
    return !reply->call.hang_up && (!reply->status || reply->status >= 500) &&
           attempts < MAX_FAILED_ATTEMPTS;
}

static int64_t backoff(const struct reply *reply, int attempts)
{
    int64_t seconds;

    if (asks_to_wait(reply) &&
        str_to_uint(str_of(tako_response_header(reply->response, "Retry-After")), INT32_MAX,
                    &seconds) &&
        seconds > 0)
        return seconds * 1000;
    return FIRST_BACKOFF_MS << (attempts < LAST_BACKOFF_STEP ? attempts - 1 : LAST_BACKOFF_STEP);
}

/* After the replay window, a repeated change might happen twice. */
static int64_t patience(const struct run *run, const struct reply *reply)
{
    int64_t ms = run->timeout_ms;

    if (!run->discovery)
        return reply->response->sent ? ms : 0;
    if (!reply->response->sent && ms > UNREACHABLE_MS)
        ms = UNREACHABLE_MS;
    if (reply->call.key && ms / 1000 >= run->discovery->replay_window_seconds)
        ms = run->discovery->replay_window_seconds * 1000;
    return ms;
}

static void wait_to_repeat(struct run *run, const struct reply *reply, int attempts)
{
    if (pause_until(run, backoff(reply, attempts), reply->first_sent + patience(run, reply)) ||
        run->halted)
        return;
    run->timeout_ms = 0; /* cleaning up must not wait as long again for each Resource */
    if (reply->status) {
        stop(run, "the Host still answers %d %s; --timeout says how long to wait", reply->status,
             field(reply, "code"));
        return;
    }
    if (!run->stopped) {
        run->session->api = reply->response->error;
        api_failed(run->session);
    }
    stop(run, "%s", reply->response->error.message);
}

static bool heed_interruption(struct run *run)
{
    if (session_interrupted() && !run->cleaning)
        stop(run, "interrupted");
    return run->halted;
}

bool pause_until(struct run *run, int64_t ms, int64_t deadline)
{
    int64_t end = clock_steady() + ms;

    if (end > deadline)
        return false;
    while (!heed_interruption(run) && (ms = end - clock_steady()) > 0)
        poll(NULL, 0, ms < 1000 ? (int)ms : 1000);
    return !run->halted;
}

void ask_together(struct run *run, struct reply **replies, const struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        replies[i] = xmalloc(sizeof *replies[i]);
        *replies[i] = (struct reply){calls[i], run->actor, clock_steady(), .earlier = run->replies};
        run->replies = replies[i];
    }
    for (int attempts = 0; !heed_interruption(run); attempts++) {
        const struct reply *unanswered = NULL;

        progress("%s: %s", run->cleaning ? "cleaning up" : run->group->name, calls->path);
        for (size_t i = 0; i < count; i++)
            if (is_worth_repeating(replies[i], attempts))
                start(run, replies[i]);
        tako_client_run(run->actor->client);
        for (size_t i = 0; i < count; i++)
            if (is_worth_repeating(replies[i], attempts + 1) &&
                (!unanswered || asks_to_wait(replies[i])))
                unanswered = replies[i];
        if (!unanswered || run->halted)
            break;
        wait_to_repeat(run, unanswered, attempts + 1);
    }
    for (size_t i = 0; i < count; i++)
        if (replies[i]->status && !run->halted)
            watch(run, replies[i], count == 1);
}

struct reply *ask(struct run *run, struct call call)
{
    struct reply *reply;

    ask_together(run, &reply, &call, 1);
    return reply;
}

struct reply *get(struct run *run, const char *format, ...)
{
    AUTO_BUF path = {0};
    va_list args;

    va_start(args, format);
    text_format_safe(&path, format, args);
    va_end(args);
    return ask(run, (struct call){.path = text(run, "%s", path.ptr)});
}

const char *encoded(struct run *run, const char *parameter)
{
    AUTO_BUF out = {0};

    uri_encode(&out, str_of(parameter));
    return text(run, "%s", buf_str(&out).ptr);
}

void replies_release(struct run *run)
{
    while (run->replies) {
        struct reply *reply = run->replies;

        run->replies = reply->earlier;
        tako_response_free(reply->response);
        json_decref(reply->json);
        free(reply);
    }
    json_array_clear(run->values);
    pool_free(&run->strings);
}
