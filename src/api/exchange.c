/*
 * The path of every request: authenticate, route, parse, run, answer. A connection's thread serves
 * many, so it reads SQLite but never waits for a server.
 */
#include "api/exchange.h"

#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/uri.h"
#include "net/loop.h"

#include <inttypes.h>
#include <strings.h>

#define JSON_TYPE "application/json"

/* Skips `word`, in any case, and the blanks after it. */
static bool skip_word(struct str *text, const char *word)
{
    size_t len = strlen(word);

    if (text->len < len || strncasecmp(text->ptr, word, len) != 0)
        return false;
    while (len < text->len && (text->ptr[len] == ' ' || text->ptr[len] == '\t'))
        len++;
    *text = (struct str){text->ptr + len, text->len - len};
    return true;
}

static void resume(struct task *task)
{
    errand_finish(&CONTAINER(task, struct exchange, task)->errand);
}

/* Runs the task. Only a short read of a local store is done on this thread. */
static void visit_store(struct exchange *exchange, bool writes, bool is_long)
{
    struct task *task = &exchange->task;

    if (!writes && !is_long && !store_is_shared(task->engine->store)) {
        task_read(task);
        return;
    }
    exchange->errand = ERRAND_INIT;
    task->done = resume;
    if (writes)
        task_write(task);
    else
        task_read_apart(task, is_long);
    errand_wait(&exchange->errand);
}

static bool needs_token(const struct exchange *exchange)
{
    if (exchange->route->flags & OPEN_LOCALLY)
        return !exchange->api->is_local || !is_loopback(visit_peer(exchange->request->visit));
    /* Its refusal replaces a 404, so a stranger learns nothing of the API's routes. */
    return str_starts_with(exchange->request->path, STR("/apis/"));
}

static void authenticate(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct str value;

    if (http_header(exchange->request, "Authorization", &value) != 1 ||
        !skip_word(&value, "Bearer ")) {
        refuse(&task->problem, UNAUTHENTICATED,
               "send one header, Authorization: Bearer TOKEN; see %s/docs/access",
               exchange->api->origin);
        return;
    }
    task->caller = caller_recall(task->engine, value);
    if (!task->caller->principal.name)
        visit_store(exchange, false, false);
}

/* A stranger gets no memory for a body. */
static size_t body_limit(const struct exchange *exchange)
{
    if (exchange->task.problem.code || !exchange->task.caller)
        return 0;
    if (exchange->route->max_body)
        return exchange->route->max_body;
    return (size_t)exchange->task.engine->settings->max_request_bytes;
}

static int check_transport(struct exchange *exchange)
{
    const struct http_request *request = exchange->request;
    struct problem *problem = &exchange->task.problem;

    if (request->fault == HTTP_BAD_FRAMING)
        return refuse(problem, INVALID_REQUEST,
                      "send well-formed headers, with one Content-Length or else "
                      "Transfer-Encoding: chunked");
    if (problem->code)
        return -1;
    if (request->fault == HTTP_TOO_LATE && !(exchange->route->flags & WHILE_STOPPING))
        return refuse(problem, TEMPORARILY_UNAVAILABLE, "the Host is stopping");
    if (request->fault == HTTP_HEAD_TOO_LARGE)
        return refuse(problem, REQUEST_TOO_LARGE,
                      "the request line and headers are over the limit of %d bytes or %d fields",
                      HTTP_MAX_HEAD_BYTES, MAX_HEADERS);
    if (request->has_body && !(exchange->route->flags & (BODY | RAW_BODY)))
        return refuse(problem, INVALID_REQUEST, "this request takes no body");
    if (request->fault == HTTP_BODY_TOO_LARGE && exchange->route->max_body)
        return refuse(problem, REQUEST_TOO_LARGE, "the body is over the limit of %zu bytes",
                      exchange->route->max_body);
    if (request->fault == HTTP_BODY_TOO_LARGE)
        return refuse(problem, REQUEST_TOO_LARGE,
                      "the body is over limits.maxRequestBytes, which is %" PRId64,
                      exchange->task.engine->settings->max_request_bytes);
    return 0;
}

static bool is_json(struct str type)
{
    if (!skip_word(&type, JSON_TYPE))
        return false;
    if (skip_word(&type, ";") && skip_word(&type, "charset="))
        return (skip_word(&type, "utf-8") || skip_word(&type, "\"utf-8\"")) && type.len == 0;
    return type.len == 0;
}

/* Cuts `text` to its first line, if the route and the type allow for bytes after that. */
static bool split_bytes(struct exchange *exchange, struct str type, struct str *text)
{
    if (!(exchange->route->flags & RAW_BODY) || !skip_word(&type, BYTES_TYPE) || type.len)
        return false;

    const char *newline = memchr(text->ptr, '\n', text->len);
    size_t line = newline ? (size_t)(newline + 1 - text->ptr) : text->len;

    exchange->bytes = (struct str){text->ptr + line, text->len - line};
    text->len = line;
    return true;
}

static int parse_body(struct exchange *exchange)
{
    struct problem *problem = &exchange->task.problem;
    struct str text = buf_str(&exchange->request->body), type, coding;
    struct error error;

    if (http_header(exchange->request, "Content-Type", &type) != 1 ||
        !(is_json(type) || split_bytes(exchange, type, &text)))
        return refuse(problem, UNSUPPORTED_MEDIA_TYPE,
                      "send Content-Type: " JSON_TYPE ", in UTF-8");
    if (http_header(exchange->request, "Content-Encoding", &coding) &&
        !str_equal(coding, STR("identity")))
        return refuse(problem, UNSUPPORTED_MEDIA_TYPE, "send the body without a Content-Encoding");

    /* A file saved on Windows may start with a byte order mark, which RFC 8259 lets us ignore. */
    skip_word(&text, BOM);
    exchange->body = json_parse(text, 0, &error);
    if (!exchange->body)
        return refuse(problem, INVALID_REQUEST, "the body is not valid JSON: %s", error.message);
    if (!json_is_object(exchange->body))
        return refuse(problem, INVALID_REQUEST, "the body must be a JSON object, not %s",
                      json_type_name(exchange->body));
    return 0;
}

int exchange_answer(struct exchange *exchange, json_t *value)
{
    json_write(&exchange->out, value);
    json_decref(value);
    return 0;
}

static void write_problem(struct buf *out, const struct problem *problem)
{
    unsigned status = problem_status(problem->code);

    buf_truncate(out, 0);
    buf_printf(out, "{\"type\":\"about:blank\",\"title\":\"%s\",\"status\":%u,\"code\":\"%s\"",
               status_reason(status), status, problem_name(problem->code));
    buf_puts(out, ",\"detail\":");
    json_write_string(out, str_of(problem->detail.message));
    if (problem->operation_id)
        buf_printf(out, ",\"operationId\":\"%s\"", problem->operation_id);
    buf_putc(out, '}');
}

static void add_header(const char ***next, const char *name, const char *value)
{
    *(*next)++ = name;
    *(*next)++ = value;
}

static void respond(struct exchange *exchange)
{
    const struct problem *problem = &exchange->task.problem;
    const char *headers[16] = {"Cache-Control", "no-store"}, **next = headers + 2;
    unsigned status = exchange->status ? exchange->status : 200;
    AUTO_BUF value = {0};

    if (problem->code && v1_owns(exchange->request->path)) {
        status = v1_write_problem(exchange);
        add_header(&next, "Content-Type", JSON_TYPE);
    } else if (problem->code) {
        status = problem_status(problem->code);
        write_problem(&exchange->out, problem);
        add_header(&next, "Content-Type", "application/problem+json");
    } else if (exchange->content_type) {
        add_header(&next, "Content-Type", exchange->content_type);
        add_header(&next, "X-Content-Type-Options", "nosniff");
        add_header(&next, "Content-Security-Policy",
                   exchange->policy ? exchange->policy
                                    : "default-src 'none'; style-src 'unsafe-inline'");
        if (exchange->cache_control)
            headers[1] = exchange->cache_control;
    } else {
        add_header(&next, "Content-Type", JSON_TYPE);
    }
    if (exchange->operation_id && !problem->code) {
        buf_puts(&value, exchange->api->origin);
        buf_puts(&value, API_ROOT "/operations/");
        buf_puts(&value, exchange->operation_id);
        add_header(&next, "Location", value.ptr);
    }
    if (exchange->revision && !problem->code) {
        buf_printf(&value, "\"%" PRId64 "\"", exchange->revision);
        add_header(&next, "ETag", value.ptr);
    }
    if (status == 202 || status == 429 || status == 503)
        add_header(&next, "Retry-After", "1");
    if (status == 401)
        add_header(&next, "WWW-Authenticate", "Bearer realm=\"tako\"");
    if (status == 405) {
        route_methods(exchange, &value);
        add_header(&next, "Allow", value.ptr);
    }
    if (exchange->out.len && (!exchange->content_type || problem->code))
        buf_putc(&exchange->out, '\n');
    metrics_count(exchange, status);
    http_respond(exchange->request, status, headers, buf_str(&exchange->out));
}

static int run_route(struct task *task)
{
    struct exchange *exchange = CONTAINER(task, struct exchange, task);

    if ((exchange->route->flags & V1_WIRE) && v1_enter(exchange) < 0)
        return -1;
    return exchange->route->write ? exchange->route->write(exchange)
                                  : exchange->route->read(exchange);
}

static void finish_route(void *argument)
{
    struct exchange *exchange = argument;

    exchange->route->finish(exchange);
}

static void inquire(void *argument)
{
    struct exchange *exchange = argument;

    change_inquire(&exchange->task, &exchange->change);
}

static void foresee_route(struct task *task)
{
    struct exchange *exchange = CONTAINER(task, struct exchange, task);

    exchange->route->foresee(exchange);
}

static int prepare(struct exchange *exchange)
{
    const struct route *route = exchange->route;

    if (check_transport(exchange) < 0 || ((route->flags & BODY) && parse_body(exchange) < 0) ||
        query_parse(exchange) < 0)
        return -1;
    return route->prepare ? route->prepare(exchange) : 0;
}

static void follow_route(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    struct task *task = &exchange->task;
    bool sound = prepare(exchange) == 0;

    /* A refusal too goes by the store, because a revoked token gets 401 before anything else. */
    if (!task->caller && !(sound && route->read))
        return;
    task->foresee = route->foresee ? foresee_route : NULL;
    task->run = run_route;
    visit_store(exchange, sound && route->write, sound && (route->flags & LONG_READ));
    while (exchange->again && !task->problem.code)
        visit_store(exchange, true, false);
    if (exchange->change.inquirer) {
        loop_call(inquire, exchange);
        visit_store(exchange, route->write, false);
    }
    if (sound && (route->flags & WITHOUT_STORE) && task->problem.code != UNAUTHENTICATED)
        task->problem.code = NO_PROBLEM;
    if (route->finish && !task->problem.code)
        loop_call(finish_route, exchange);
}

/* The bodies of these routes hold no secret. */
static void audit(const struct exchange *exchange)
{
    AUTO_BUF body = {0};

    if (json_object_size(exchange->body) > 0)
        json_write(&body, exchange->body);
    log_info(exchange->route->audit, "by", exchange->task.caller->principal.name, "subject",
             exchange->segments[0], "id", exchange->segments[1], "request", body.ptr);
}

static void exchange_free(struct exchange *exchange)
{
    json_decref(exchange->body);
    buf_free(&exchange->out);
    task_free(&exchange->task);
}

static void handle(void *context, struct http_request *request)
{
    struct api *api = context;
    CLEANUP(exchange_free)
    struct exchange exchange = {
        .task.engine = api->engine, .api = api, .request = request, .began = clock_steady_us()};

    route_find(&exchange);
    if (needs_token(&exchange))
        authenticate(&exchange);
    if (http_receive(request, body_limit(&exchange)) < 0)
        return;
    follow_route(&exchange);
    if (exchange.route->audit && !exchange.task.problem.code)
        audit(&exchange);
    respond(&exchange);
}

struct http_handler api_handler(struct api *api)
{
    return (struct http_handler){api, handle};
}
