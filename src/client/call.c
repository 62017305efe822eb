/*
 * Retries, and the line between "refused" and "may have been accepted".
 *
 * 1. A change is uncertain from the first attempt that may have arrived and got no refusal. Only a
 *    4xx Problem is a refusal: a 5xx, a broken connection and a proxy's page prove nothing.
 * 2. A later refusal ends that doubt only if the Host must have looked up the key before making it.
 * 3. No attempt is sent after the deadline.
 * 4. Once its caller has given up, a call has GRACE_MS left, so that a Host that works can still
 * say how things stand, and a silent one holds nobody up.
 */
#include "client/call.h"

#include "base/uri.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

enum {
    FIRST_BACKOFF_MS = 20,
    MAX_BACKOFF_MS = 2000,
    GRACE_MS = 3000,
};

struct call {
    struct timer timer;
    tako_client *client;
    tako_call_cb done;
    void *payload;

    char *method, *target;
    char *headers[4];
    struct buf body;
    struct call_terms terms; /* without `key` and `bytes`, which were only lent */
    bool keyed;

    bool uncertain;
    int64_t backoff;
    int64_t last_retry; /* by clock_steady(); 0 until the first failure */
};

static void call_free(struct call *call)
{
    for (char **header = call->headers; *header; header++)
        free(*header);
    buf_free(&call->body);
    free(call->method);
    free(call->target);
    free(call);
}

static void end_badly(struct call *call, tako_error *error)
{
    if (call->uncertain && !call->terms.reads_only) {
        bool expired = call->terms.deadline && clock_now() >= call->terms.deadline;
        tako_error cause = *error;

        error->code = expired ? TAKO_EEXPIRED : TAKO_EUNCERTAIN;
        if (expired)
            snprintf(error->message, sizeof error->message,
                     "the Host may have accepted the change, and its replay window is over");
        else
            snprintf(error->message, sizeof error->message,
                     "the Host may have accepted the change: %.900s", cause.message);
    }
    call->done(NULL, error, call->payload);
    call_free(call);
}

static json_t *parse_body(const tako_response *response, struct error *error)
{
    return json_parse((struct str){response->body, response->body_size},
                      JSON_WRAPPED | JSON_ROUND_NUMBERS, error);
}

static json_t *parse_answer(const struct call *call, const tako_response *response,
                            struct error *error)
{
    const char *newline = memchr(response->body, '\n', response->body_size);

    if (!call->terms.takes_bytes || !newline || !tako_response_is(response, BYTES_TYPE))
        return parse_body(response, error);

    size_t line = (size_t)(newline + 1 - response->body);
    json_t *answer = parse_body(&(tako_response){.body = response->body, .body_size = line}, error);

    json_object_set_new(answer, "bytes",
                        json_stringn_nocheck(newline + 1, response->body_size - line));
    return answer;
}

/* Describes an answer that is no success. Returns whether it is the Host's own refusal. */
static bool read_failure(const tako_response *response, tako_error *error)
{
    struct error ignored;
    int status = response->status;
    json_auto_t *problem = tako_response_is(response, "application/problem+json")
                               ? parse_body(response, &ignored)
                               : NULL;
    const char *code = json_get_text(problem, "code"), *detail = json_get_text(problem, "detail");
    const char *title = json_get_text(problem, "title");

    if (code && json_number_value(json_object_get(problem, "status")) == status) {
        fail(error, status / 100 == 4 ? TAKO_EREFUSED : TAKO_EUNAVAILABLE, "%s (%s)",
             detail ? detail : (title ? title : "refused"), code);
        snprintf(error->problem, sizeof error->problem, "%s", code);
    } else if (status / 100 == 3) {
        fail(error, TAKO_EPROTOCOL, "the answer is a redirect (HTTP %d), which is never followed",
             status);
    } else {
        fail(error, status >= 500 ? TAKO_EUNAVAILABLE : TAKO_EPROTOCOL,
             "the answer is HTTP %d and no Takoform document, as from a proxy or another server",
             status);
    }
    error->status = status;
    return error->code == TAKO_EREFUSED;
}

/* Authentication, permission and limits come before the key, and may have changed since. */
static bool follows_key_lookup(const tako_error *refusal)
{
    static const char *const codes[] = {
        "name_conflict",       "generation_conflict", "resource_busy", "offering_changed",
        "dependency_conflict", "invalid_spec",        "gone",
    };

    return str_index(str_of(refusal->problem), codes, COUNT(codes)) >= 0;
}

static bool may_pass(const struct call *call, const tako_response *response,
                     const tako_error *error)
{
    if (response->status)
        return response->status >= 500 || response->status == 429 || response->status == 408;
    /* A Host that was never there is a mistake to report now; one that went may be restarting. */
    return error->code == TAKO_EUNAVAILABLE && !streq(error->problem, TAKO_UNTRUSTED) &&
           (response->sent || call->client->reached);
}

static int64_t retry_after_ms(const tako_response *response)
{
    const char *value = tako_response_header(response, "Retry-After");
    int64_t seconds;

    if (!value)
        return 0;
    if (str_to_uint(str_of(value), JSON_MAX_INTEGER, &seconds))
        return seconds * 1000;
    return curl_getdate(value, NULL) * 1000 - clock_now();
}

/* By clock_now(), or 0. */
static int64_t deadline_of(const struct call *call)
{
    if (!call->terms.give_up)
        return call->terms.deadline;
    return earlier_of(call->terms.deadline,
                      clock_now() + (call->terms.give_up + GRACE_MS - clock_steady()));
}

static bool retry_later(struct call *call, const tako_response *response)
{
    int64_t now = clock_steady(), asked = retry_after_ms(response), deadline = deadline_of(call);
    int64_t delay = call->backoff / 2 + randombytes_uniform((uint32_t)call->backoff / 2);

    if (asked > delay)
        delay = asked;
    if (!call->last_retry)
        call->last_retry = now + call->terms.retry_ms;
    if (now + delay > call->last_retry || (deadline && clock_now() + delay >= deadline))
        return false;
    call->backoff = call->backoff * 2 < MAX_BACKOFF_MS ? call->backoff * 2 : MAX_BACKOFF_MS;
    loop_schedule(call->client, &call->timer, delay);
    return true;
}

static void on_response(tako_response *taken, void *payload)
{
    CLEANUP(tako_response_free_pointer) tako_response *response = taken;
    struct call *call = payload;
    tako_error error = response->error;
    bool refused = false;

    if (response->status == 200 || response->status == 202) {
        struct error cause;
        json_auto_t *answer = parse_answer(call, response, &cause);

        if (json_is_object(answer)) {
            call->done(answer, NULL, call->payload);
            call_free(call);
            return;
        }
        fail(&error, TAKO_EPROTOCOL, "the Host's answer is no JSON object%s%s", answer ? "" : ": ",
             answer ? "" : cause.message);
    } else if (response->status) {
        refused = read_failure(response, &error);
    }

    if (call->terms.harmless) {
        if (refused && (error.status == 404 || error.status == 410) && !call->body.ptr)
            error.code = TAKO_ENOTFOUND;
    } else if (!refused) {
        call->uncertain |= response->sent;
    } else if (call->keyed && follows_key_lookup(&error)) {
        call->uncertain = false;
    }

    bool repeatable = call->keyed || !call->uncertain || !streq(call->method, "POST");
    if (!repeatable || !may_pass(call, response, &error) || !retry_later(call, response))
        end_badly(call, &error);
}

static int attempt(struct call *call, tako_error *error)
{
    tako_request request = {
        TAKO_INIT,
        .method = call->method,
        .target = call->target,
        .headers = (const char *const *)call->headers,
        .body = call->body.ptr,
        .body_size = call->body.len,
        .anonymous = call->terms.discovery,
        .deadline = deadline_of(call),
    };

    return tako_request_start(call->client, &request, on_response, call, error);
}

static void attempt_again(struct timer *timer)
{
    attempt(CONTAINER(timer, struct call, timer), NULL); /* it passed the checks the first time */
}

static char *target_of(const char *root, const tako_call *request)
{
    struct buf target = {0};
    char separator = strchr(request->path, '?') ? '&' : '?';

    buf_puts(&target, root);
    buf_puts(&target, request->path);
    for (const char *const *pair = request->query; pair && pair[0]; pair += 2) {
        if (!pair[1])
            continue;
        buf_printf(&target, "%c%s=", separator, pair[0]);
        uri_encode(&target, str_of(pair[1]));
        separator = '&';
    }
    return buf_take(&target);
}

static struct call *call_new(tako_client *client, const char *root, const tako_call *request,
                             const struct call_terms *terms)
{
    struct call *call = xmalloc(sizeof *call);

    *call = (struct call){
        .timer.ring = attempt_again,
        .client = client,
        .method = xstrdup(request->method ? request->method : "GET"),
        .target = target_of(root, request),
        .body.secret = true,
        .terms = *terms,
        .keyed = terms->key != NULL,
        .uncertain = terms->maybe_sent,
        .backoff = FIRST_BACKOFF_MS,
    };
    call->terms.key = call->terms.bytes.ptr = NULL;
    call->terms.harmless |= streq(call->method, "GET");
    if (!terms->give_up)
        call->terms.give_up = client->give_up;
    if (!terms->retry_ms || terms->retry_ms > client->retry_ms)
        call->terms.retry_ms = client->retry_ms;

    char **header = call->headers;
    if (request->body) {
        json_write(&call->body, request->body);
        *header++ = xstrdup("Content-Type: application/json");
    } else if (terms->bytes.ptr) {
        buf_put(&call->body, terms->bytes);
        *header++ = xstrdup("Content-Type: " BYTES_TYPE);
    }
    if (terms->key)
        *header++ = xasprintf("Idempotency-Key: %s", terms->key);
    if (terms->key && !streq(call->method, "POST"))
        *header = xasprintf("Takoform-Expected-Generation: %" PRId64, terms->generation);
    return call;
}

int call_start(tako_client *client, const tako_call *request, const struct call_terms *terms,
               tako_call_cb done, void *payload, tako_error *error)
{
    const char *root = request->extension ? EXTENSION_ROOT : "";
    tako_error cause;

    if (check_version(request->version, error) < 0)
        return TAKO_EINVALID;
    if (!request->path || request->path[0] != '/')
        return fail(error, TAKO_EINVALID, "a call's path must start with a slash");
    if (!terms->discovery && !tako_client_discover(client, &cause))
        return fail_with(error, &cause);
    if (!terms->discovery && !request->extension)
        root = client->discovery.base_path;

    struct call *call = call_new(client, root, request, terms);

    call->done = done;
    call->payload = payload;
    if (attempt(call, error) < 0) {
        call_free(call);
        return TAKO_EINVALID;
    }
    return 0;
}

void call_keep_answer(json_t *answer, const tako_error *error, void *payload)
{
    struct awaited_call *awaited = payload;

    if (error)
        awaited->code = fail_with(awaited->error, error);
    else
        *awaited->out = json_incref(answer);
    awaited->done = true;
}

int call_await(tako_client *client, struct awaited_call *awaited, int started)
{
    if (started < 0)
        return started;
    loop_until(client, &awaited->done);
    return awaited->code;
}

int call_run(json_t **out, tako_client *client, const tako_call *request,
             const struct call_terms *terms, tako_error *error)
{
    struct awaited_call awaited = {.out = out, .error = error};

    return call_await(client, &awaited,
                      call_start(client, request, terms, call_keep_answer, &awaited, error));
}

int tako_call_start(tako_client *client, const tako_call *call, tako_call_cb done, void *payload,
                    tako_error *error)
{
    return call_start(client, call, &(struct call_terms){0}, done, payload, error);
}

int tako_call_run(tako_json **out, tako_client *client, const tako_call *call, tako_error *error)
{
    return call_run(out, client, call, &(struct call_terms){0}, error);
}
