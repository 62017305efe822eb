#include "net/service.h"

#include "base/log.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    ACCEPT_PAUSE_MILLISECONDS = 10,
    /* Closing on an unread body would reset the connection, and the answer with it. */
    DRAIN_MILLISECONDS = 5000
};

struct connection {
    struct service *service;
    struct stream *stream; /* NULL once a handler has taken it */
    struct fiber *fiber;   /* NULL while it rests */
    bool visiting;
    LIST_ENTRY(connection) link;
    char peer[INET6_ADDRSTRLEN];
};

struct service {
    struct service_options options;
    struct pollable listener;
    struct fiber *acceptor;
    LIST_HEAD(, connection) connections;
    unsigned count;
    struct census census;
    bool stopping, cancelling;
    struct waiters emptied;
};

void visit_continue(struct visit *visit)
{
    if (visit->request.expects && !visit->request.ended)
        stream_send(visit->connection->stream, STR("HTTP/1.1 100 Continue\r\n\r\n"));
    visit->request.expects = false;
}

struct outgoing *visit_respond(struct visit *visit, unsigned status)
{
    const struct service *service = visit->connection->service;
    const struct incoming *request = &visit->request;
    struct stream *stream = visit->connection->stream;

    visit->response = (struct outgoing){
        .stream = stream,
        .mute = request->method && streq(request->method, "HEAD"),
        .closing = !request->persistent || request->expects || service->stopping,
        .is_old = request->is_old,
        .needs_date = stream->tls != NULL,
        .status = status,
    };
    buf_reserve(&stream->out, HEAD_ROOM_BYTES);
    buf_put(&stream->out, STR("HTTP/1.1 "));
    buf_put_int(&stream->out, status);
    buf_putc(&stream->out, ' ');
    buf_puts(&stream->out, status_reason(status));
    buf_put(&stream->out, STR("\r\n"));
    return &visit->response;
}

void visit_answer(struct visit *visit, unsigned status, const char *type, struct str body)
{
    struct outgoing *response = visit_respond(visit, status);

    outgoing_header(response, STR("Content-Type"), str_of(type));
    outgoing_end_head(response, (int64_t)body.len);
    outgoing_finish(response, body);
}

void visit_refuse(struct visit *visit, unsigned status, const char *why)
{
    AUTO_FREE char *text =
        xasprintf("%u %s%s%s\n", status, status_reason(status), why ? ": " : "", why ? why : "");

    visit_answer(visit, status, "text/plain; charset=utf-8", str_of(text));
}

const char *visit_peer(const struct visit *visit)
{
    return visit->connection->peer;
}

struct stream *visit_take_stream(struct visit *visit)
{
    visit->connection->stream->io.dependent = NULL;
    return TAKE(visit->connection->stream);
}

static void handle(struct connection *connection, struct visit *visit)
{
    if (!connection->service->options.manual) {
        visit_continue(visit);
        connection->stream->io.dependent = fiber_self();
    }
    connection->visiting = true;
    connection->service->options.handle(visit);
    connection->visiting = false;
    if (!connection->stream)
        return;
    connection->stream->io.dependent = NULL;
    if (!visit->response.status)
        visit_refuse(visit, fiber_is_cancelled() ? 503 : 500, NULL);
    if (visit->response.ended && !visit->request.ended && !visit->refusal)
        incoming_drain(&visit->request, DRAIN_MILLISECONDS);
    connection->stream->broken |= !visit->response.ended;
}

/* Returns whether the connection can take another. */
static bool serve_request(struct connection *connection)
{
    struct visit visit = {.context = connection->service->options.context,
                          .connection = connection};
    int refusal = incoming_read_request(&visit.request, connection->stream);

    if (refusal > 0) {
        visit.request.persistent = false;
        visit.refusal = (unsigned)refusal;
    }
    if (refusal == 0 || (visit.request.method && connection->service->options.manual))
        handle(connection, &visit);
    else if (refusal > 0)
        visit_refuse(&visit, visit.refusal, NULL);
    bool goes_on = refusal == 0 && connection->stream && !connection->stream->broken &&
                   visit.request.ended && !visit.response.closing && visit.response.status != 101;
    incoming_free(&visit.request);
    return goes_on && !connection->service->stopping && !fiber_is_cancelled();
}

static void close_connection(struct connection *connection)
{
    struct service *service = connection->service;

    stream_free(connection->stream);
    LIST_REMOVE(connection, link);
    free(connection);
    service->options.census->open--;
    if (--service->count == 0)
        waiters_wake_all(&service->emptied);
}

static int64_t idle_deadline(const struct service *service)
{
    return service->options.patience == NEVER ? NEVER : clock_steady() + service->options.patience;
}

static bool shake_hands(const struct service *service, struct stream *stream)
{
    const struct service_options *options = &service->options;

    /* It costs as much as fifty requests, which should not wait behind a crowd of newcomers. */
    fiber_defer();
    if (fiber_is_cancelled())
        return false;
    int status = stream_secure(stream, options->new_session(), idle_deadline(service));
    return (!options->end_handshake || options->end_handshake(stream->tls)) && status == 0;
}

static void serve(void *argument)
{
    struct connection *connection = argument;
    struct service *service = connection->service;
    struct stream *stream = connection->stream;
    bool goes_on = stream_has_input(stream) && !service->cancelling;

    connection->fiber = fiber_self();
    if (goes_on && service->options.new_session && !stream->tls)
        goes_on = shake_hands(service, stream);
    while (goes_on && stream_has_input(stream))
        goes_on = serve_request(connection);
    if (!goes_on || service->stopping) {
        close_connection(connection);
        return;
    }
    connection->fiber = NULL;
    stream_trim(stream);
    pollable_rest(&stream->io, idle_deadline(service), serve, connection);
}

static struct connection *adopt(struct service *service, int fd)
{
    struct connection *connection = xmalloc(sizeof *connection);

    *connection = (struct connection){.service = service, .stream = stream_new(fd)};
    connection->stream->patience = service->options.patience;
    LIST_INSERT_HEAD(&service->connections, connection, link);
    service->count++;
    service->options.census->open++;
    pollable_rest(&connection->stream->io, idle_deadline(service), serve, connection);
    return connection;
}

void service_adopt(struct service *service, int fd)
{
    adopt(service, fd);
}

static void admit(struct service *service, int fd, const struct sockaddr *peer, socklen_t len)
{
    struct census *census = service->options.census;

    if (service->options.max_connections && census->open >= service->options.max_connections) {
        uint64_t refused = ++census->refused;

        close(fd);
        if ((refused & (refused - 1)) == 0) /* ever more rarely */
            log_warn("refusing connections past limits.maxConnections, gateway.maxConnections or a "
                     "Worker's limit");
        return;
    }
    struct connection *connection = adopt(service, fd);
    if (peer->sa_family == AF_UNIX)
        return;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    getnameinfo(peer, len, connection->peer, sizeof connection->peer, NULL, 0, NI_NUMERICHOST);
}

static void accept_connections(void *argument)
{
    struct service *service = argument;

    while (pollable_await_input(&service->listener, NEVER)) {
        struct sockaddr_storage peer = {0};
        socklen_t len = sizeof peer;
        int fd = accept4(service->listener.fd, (struct sockaddr *)&peer, &len,
                         SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            admit(service, fd, (struct sockaddr *)&peer, len);
            fiber_yield();
        } else if (errno == EAGAIN) {
            service->listener.readable = false;
        } else {
            fiber_sleep(ACCEPT_PAUSE_MILLISECONDS);
        }
    }
}

struct service *service_start(int listener, const struct service_options *options)
{
    struct service *service = xmalloc(sizeof *service);

    *service = (struct service){.options = *options};
    if (!options->census)
        service->options.census = &service->census;
    if (listener >= 0) {
        fcntl(listener, F_SETFL, O_NONBLOCK);
        pollable_open(&service->listener, listener);
        service->acceptor = fiber_fork(accept_connections, service);
    }
    return service;
}

static void end_connections(struct service *service)
{
    struct connection *connection;

    LIST_FOREACH(connection, &service->connections, link) {
        if (!connection->fiber)
            pollable_rouse(&connection->stream->io);
        else if (service->cancelling || !connection->visiting)
            fiber_cancel(connection->fiber);
    }
}

void service_stop(struct service *service, int64_t deadline)
{
    if (!service)
        return;
    bool shielded = fiber_shield(true);

    service->stopping = true;
    if (service->acceptor) {
        fiber_cancel(service->acceptor);
        fiber_join(service->acceptor);
        pollable_close(&service->listener);
    }
    end_connections(service);
    if (service->count)
        waiters_wait(&service->emptied, deadline);
    service->cancelling = true;
    end_connections(service);
    if (service->count)
        waiters_wait(&service->emptied, NEVER);
    fiber_shield(shielded);
    free(service);
}

unsigned service_connections(const struct service *service)
{
    return service->count;
}
