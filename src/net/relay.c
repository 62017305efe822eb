#include "net/service.h"
#include "net/spool.h"

/* workerd closes a connection on which more than this of a request went unread. */
enum {
    MAX_UNREAD_BYTES = 32768
};

static bool is_reserved(struct str name)
{
    return name.len > 5 && is_same_word((struct str){name.ptr, 5}, STR("Tako-"));
}

static void copy_reserved_headers(struct outgoing *to, const struct incoming *from)
{
    for (const struct header *h = from->headers; h < from->headers + from->header_count; h++)
        if (is_reserved(h->name))
            outgoing_header(to, h->name, h->value);
}

static bool is_passed_on(struct str name, struct str connection)
{
    const struct str own[] = {
        STR("Connection"), STR("Content-Length"), STR("Transfer-Encoding"),
        STR("Keep-Alive"), STR("Upgrade"),        STR("TE"),
        STR("Trailer"),    STR("Expect"),         STR("Proxy-Connection"),
    };

    for (size_t i = 0; i < COUNT(own); i++)
        if (is_same_word(name, own[i]))
            return false;
    return !is_reserved(name) && !has_token(connection, name);
}

void copy_headers(struct outgoing *to, const struct incoming *from)
{
    struct str connection = incoming_header(from, "Connection");

    for (const struct header *h = from->headers; h < from->headers + from->header_count; h++)
        if (is_passed_on(h->name, connection))
            outgoing_header(to, h->name, h->value);
    if (from->upgrade) {
        outgoing_header(to, STR("Connection"), STR("Upgrade"));
        outgoing_header(to, STR("Upgrade"), STR("websocket"));
    }
}

int copy_body(struct outgoing *to, struct incoming *from)
{
    struct str piece;

    /* An event stream may have nothing to say for a long time. */
    if (from->length == UNKNOWN_LENGTH && !stream_peek(from->stream).len &&
        outgoing_write(to, STR("")) < 0)
        return -1;
    while (incoming_next(from, &piece) >= 0) {
        if (from->ended)
            return outgoing_finish(to, piece);
        if (outgoing_write(to, piece) < 0)
            break;
    }
    return -1;
}

void relay_begin(struct relay *relay, struct visit *visit, struct stream *upstream,
                 struct str target)
{
    *relay = (struct relay){.visit = visit};
    outgoing_request(&relay->request, upstream, visit->request.method, target);
    copy_headers(&relay->request, &visit->request);
}

void relay_verbatim(struct relay *relay)
{
    relay->verbatim = true;
    copy_reserved_headers(&relay->request, &relay->visit->request);
}

static void upload(void *argument)
{
    struct relay *relay = argument;
    struct stream *upstream = relay->request.stream;

    /* The server must not wait for the rest of a body that will never come. */
    if ((stream_flush(upstream) < 0 || copy_body(&relay->request, &relay->visit->request) < 0) &&
        !upstream->broken)
        shutdown(upstream->io.fd, SHUT_RDWR);
    relay->uploading = false;
}

int relay_await(struct relay *relay)
{
    struct incoming *request = &relay->visit->request;

    outgoing_end_head(&relay->request, request->length);
    if (request->ended || (request->length > 0 && request->length <= MAX_UNREAD_BYTES &&
                           (size_t)request->length <= stream_peek(request->stream).len)) {
        copy_body(&relay->request, request);
    } else {
        relay->uploading = true;
        relay->upload = fiber_fork(upload, relay);
    }
    return incoming_read_response(&relay->response, relay->request.stream, request->method);
}

struct download {
    struct relay *relay;
    struct spool spool;
    struct waiters changed;
    bool over;
};

/* Most clients read nothing until they have sent everything, so an echo needs somewhere to go. */
static void spool_response(void *argument)
{
    struct download *download = argument;
    struct str piece;

    while (download->relay->uploading && incoming_next(&download->relay->response, &piece) > 0) {
        while (spool_put(&download->spool, piece) < 0 && waiters_wait(&download->changed, NEVER))
            ;
        waiters_wake_all(&download->changed);
    }
    download->over = true;
    waiters_wake_all(&download->changed);
}

static int respond_during_upload(struct relay *relay)
{
    struct download download = {relay, .spool = SPOOL_INIT};
    struct fiber *spooler = fiber_fork(spool_response, &download);
    int result = outgoing_write(&relay->visit->response, STR(""));
    AUTO_BUF bytes = {0};

    while (result == 0 && !(download.over && spool_is_empty(&download.spool))) {
        if (spool_is_empty(&download.spool)) {
            result = waiters_wait(&download.changed, NEVER) ? 0 : -1;
            continue;
        }
        result = spool_take(&download.spool, &bytes);
        waiters_wake_all(&download.changed);
        if (result == 0)
            result = outgoing_write(&relay->visit->response, buf_str(&bytes));
    }
    fiber_cancel(spooler);
    fiber_join(spooler);
    spool_free(&download.spool);
    return result;
}

struct pump {
    struct stream *from, *to;
};

static void pump(void *argument)
{
    const struct pump *ends = argument;

    do {
        struct str bytes = stream_peek(ends->from);

        stream_take(ends->from, bytes.len);
        if (stream_send(ends->to, bytes) < 0)
            break;
    } while (stream_fill(ends->from) > 0);
    shutdown(ends->to->io.fd, SHUT_RD);
}

static void join(struct stream *client, struct stream *server)
{
    client->patience = server->patience = NEVER;
    client->io.dependent = NULL;

    struct pump up = {client, server};
    struct fiber *other = fiber_fork(pump, &up);
    pump(&(struct pump){server, client});
    fiber_cancel(other);
    fiber_join(other);
}

int relay_respond(struct relay *relay)
{
    struct visit *visit = relay->visit;
    bool switching = relay->response.status == 101;

    if (switching && !(visit->request.upgrade && relay->response.upgrade))
        return -1;
    struct outgoing *response = visit_respond(visit, relay->response.status);
    copy_headers(response, &relay->response);
    if (relay->added.name.ptr)
        outgoing_header(response, relay->added.name, relay->added.value);
    if (relay->verbatim)
        copy_reserved_headers(response, &relay->response);
    outgoing_end_head(response, relay->response.length);
    if ((relay->uploading && !relay->response.ended && respond_during_upload(relay) < 0) ||
        copy_body(response, &relay->response) < 0)
        return -1;
    if (switching)
        join(visit->request.stream, relay->request.stream);
    return 0;
}

bool relay_end(struct relay *relay)
{
    int64_t length = relay->visit->request.length;

    if (relay->upload) {
        fiber_cancel(relay->upload);
        fiber_join(relay->upload);
    }
    bool was_read = relay->verbatim || (length != UNKNOWN_LENGTH && length <= MAX_UNREAD_BYTES);
    bool reusable = relay->request.ended && was_read && relay->response.ended &&
                    relay->response.persistent && !relay->visit->request.upgrade &&
                    !relay->request.stream->broken && !stream_peek(relay->request.stream).len;
    incoming_free(&relay->response);
    return reusable;
}
