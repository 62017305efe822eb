/* One request, from its head to its answer. */
#include "base/uri.h"
#include "http/state.h"

#include <sys/param.h>

/* The path keeps its escapes, so %00 cannot end it, nor %2F split it. */
static void split_target(struct http_request *request, const char *target)
{
    size_t len = strcspn(target, "?");
    struct uri absolute;

    request->path = (struct str){target, len};
    request->query = str_of(target + len + (target[len] == '?'));
    if (target[0] != '/' && uri_parse(&absolute, request->path) && absolute.host.ptr)
        request->path = absolute.path;
}

static enum http_fault fault_of(const struct visit *visit, bool in_time)
{
    if (visit->refusal == 400)
        return HTTP_BAD_FRAMING;
    if (visit->refusal || visit->request.head_bytes > HTTP_MAX_HEAD_BYTES)
        return HTTP_HEAD_TOO_LARGE;
    return in_time ? HTTP_SOUND : HTTP_TOO_LATE;
}

void request_serve(struct visit *visit)
{
    struct http_server *server = visit->context;
    struct http_request request = {visit->request.method, .body.secret = true, .visit = visit};

    server->requests++;
    bool in_time = !server->draining;
    server->requests -= !in_time;
    request.fault = fault_of(visit, in_time);
    request.has_body = visit->request.length > 0;
    split_target(&request, visit->request.target.ptr);
    server->options.handler.handle(server->options.handler.context, &request);
    server->requests -= in_time;
    buf_free(&request.body);
}

/* So that no trickle holds a connection, a body has the idle limit, and a millisecond a byte. */
static int read_body(struct http_request *request, size_t limit)
{
    struct incoming *message = &request->visit->request;
    int64_t patience = message->stream->patience, deadline = clock_steady() + patience;
    struct str piece;
    int result = 1;

    while (!request->fault && !message->ended && (result = incoming_next(message, &piece)) > 0) {
        request->has_body = true;
        if (piece.len > limit - request->body.len)
            request->fault = HTTP_BODY_TOO_LARGE;
        else
            buf_put(&request->body, piece);
        explicit_bzero((char *)piece.ptr, piece.len);
        deadline += (int64_t)piece.len;
        if (!message->ended && clock_steady() > deadline)
            return -1;
    }
    return MIN(result, 0);
}

int http_receive(struct http_request *request, size_t limit)
{
    struct visit *visit = request->visit;

    if (!request->fault && visit->request.length > (int64_t)limit)
        request->fault = HTTP_BODY_TOO_LARGE;
    if (request->fault)
        return 0;
    visit_continue(visit);
    if (visit->request.ended || read_body(request, limit) == 0)
        return 0;
    stream_free(visit_take_stream(visit));
    return -1;
}

int http_header(const struct http_request *request, const char *name, struct str *value)
{
    const struct incoming *message = &request->visit->request;
    struct str wanted = str_of(name);
    int count = 0;

    *value = (struct str){0};
    for (size_t i = 0; i < message->header_count; i++)
        if (is_same_word(message->headers[i].name, wanted) && count++ == 0)
            *value = message->headers[i].value;
    return count;
}

void http_respond(struct http_request *request, unsigned status, const char *const *headers,
                  struct str body)
{
    const struct http_server *server = request->visit->context;
    struct outgoing *response = visit_respond(request->visit, status);
    bool is_empty = status == 204 || status == 304;

    response->closing |= server->draining;
    for (; *headers; headers += 2)
        outgoing_header(response, str_of(headers[0]), str_of(headers[1]));
    outgoing_end_head(response, is_empty ? NO_BODY : (int64_t)body.len);
    outgoing_finish(response, is_empty ? STR("") : body);
}

const struct census *http_connections(const struct http_request *request)
{
    return &((struct http_server *)request->visit->context)->census;
}
