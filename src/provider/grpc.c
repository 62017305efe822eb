/*
 * Only the serving thread touches the connection. A call belongs to its stream until the request is
 * whole, then to a worker, and then to the stream again, so a stream that is reset meanwhile frees
 * nothing in use. Calls go to the workers and back through two pipes. A request that never ends, as
 * the tool's broker sends, is never answered, and keeps the tool from closing an idle connection.
 */
#include "provider/grpc.h"

#include "base/thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#define HEADER(name, value)                                                                        \
    ((nghttp2_nv){(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), 0})

enum {
    PREFIX_BYTES = 5, /* before a message: whether it is compressed, and its length */
    RECORD_BYTES = 16384,
};

struct server {
    const struct grpc_service *service;
    gnutls_session_t tls;
    nghttp2_session *session;
    LIST_HEAD(, call) calls;
    struct buf workers; /* of pthread_t; at least one for each running call */
    size_t running;
    int started[2], finished[2];
};

struct call {
    LIST_ENTRY(call) link;
    int32_t stream;
    struct buf path, request, response;
    size_t sent;
    enum grpc_status status;
};

static void call_free(struct call *call)
{
    LIST_REMOVE(call, link);
    buf_free(&call->path);
    buf_free(&call->request);
    buf_free(&call->response);
    free(call);
}

static void hand_over(int pipe, void *call)
{
    if (TEMP_FAILURE_RETRY(write(pipe, &call, sizeof call)) < 0)
        abort();
}

/* NULL once the pipe is closed. */
static struct call *take_over(int pipe)
{
    void *call;

    return TEMP_FAILURE_RETRY(read(pipe, &call, sizeof call)) > 0 ? call : NULL;
}

static void call_run(struct call *call, const struct grpc_service *service)
{
    struct str body = buf_str(&call->request);

    buf_add(&call->response, (char[PREFIX_BYTES]){0}, PREFIX_BYTES);
    if (body.len < PREFIX_BYTES || body.ptr[0] != 0)
        call->status = GRPC_INVALID_ARGUMENT;
    else
        call->status = service->call(buf_str(&call->path).ptr,
                                     (struct str){body.ptr + PREFIX_BYTES, body.len - PREFIX_BYTES},
                                     &call->response, service->context);

    uint32_t length = htonl((uint32_t)(call->response.len - PREFIX_BYTES));

    memcpy(call->response.ptr + 1, &length, sizeof length);
    if (call->status != GRPC_OK)
        buf_truncate(&call->response, 0);
}

static void *work(void *context)
{
    const struct server *server = context;

    for (struct call *call; (call = take_over(server->started[0]));) {
        call_run(call, server->service);
        hand_over(server->finished[1], call);
    }
    return NULL;
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct server *server = context;

    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;

    struct call *call = xmalloc(sizeof *call);

    *call = (struct call){.stream = frame->hd.stream_id, .request.secret = true};
    LIST_INSERT_HEAD(&server->calls, call, link);
    return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len,
                     __attribute__((unused)) uint8_t flags, __attribute__((unused)) void *context)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (call && str_equal((struct str){(const char *)name, name_len}, STR(":path")))
        buf_add(&call->path, value, value_len);
    return 0;
}

static int on_data(nghttp2_session *session, __attribute__((unused)) uint8_t flags, int32_t stream,
                   const uint8_t *bytes, size_t len, __attribute__((unused)) void *context)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);

    if (call)
        buf_add(&call->request, bytes, len);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct server *server = context;

    if (!call || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    if (++server->running > server->workers.len / sizeof(pthread_t))
        buf_add(&server->workers, &(pthread_t){thread_start("worker", work, server)},
                sizeof(pthread_t));
    hand_over(server->started[1], call);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, NULL);
}

static int on_close(nghttp2_session *session, int32_t stream, __attribute__((unused)) uint32_t code,
                    __attribute__((unused)) void *context)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);

    if (call)
        call_free(call);
    return 0;
}

static ssize_t read_response(nghttp2_session *session, int32_t stream, uint8_t *out, size_t room,
                             uint32_t *flags, nghttp2_data_source *source,
                             __attribute__((unused)) void *context)
{
    struct call *call = source->ptr;
    size_t len = MIN(room, call->response.len - call->sent);
    char status[16];

    memcpy(out, call->response.ptr + call->sent, len);
    call->sent += len;
    if (call->sent < call->response.len)
        return (ssize_t)len;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    snprintf(status, sizeof status, "%d", call->status);

    nghttp2_nv trailer = HEADER("grpc-status", status);
    return nghttp2_submit_trailer(session, stream, &trailer, 1) < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE
                                                                    : (ssize_t)len;
}

static int respond(struct server *server)
{
    struct call *call = take_over(server->finished[0]);
    nghttp2_nv headers[] = {HEADER(":status", "200"), HEADER("content-type", "application/grpc")};
    nghttp2_data_provider body = {.source.ptr = call, .read_callback = read_response};

    server->running--;
    if (nghttp2_session_set_stream_user_data(server->session, call->stream, call) == 0)
        return nghttp2_submit_response(server->session, call->stream, headers, COUNT(headers),
                                       &body);
    call_free(call);
    return 0;
}

static int receive(struct server *server)
{
    uint8_t record[RECORD_BYTES];
    ssize_t len = gnutls_record_recv(server->tls, record, sizeof record);

    if (len <= 0)
        return len == 0 || gnutls_error_is_fatal((int)len) ? -1 : 0;

    ssize_t used = nghttp2_session_mem_recv(server->session, record, (size_t)len);
    sodium_memzero(record, (size_t)len);
    return used < 0 ? -1 : 0;
}

static int flush(struct server *server)
{
    const uint8_t *bytes;
    ssize_t len;

    gnutls_record_cork(server->tls);
    while ((len = nghttp2_session_mem_send(server->session, &bytes)) > 0)
        if (gnutls_record_send(server->tls, bytes, (size_t)len) < 0)
            return -1;
    return len < 0 ? -1 : gnutls_record_uncork(server->tls, GNUTLS_RECORD_WAIT);
}

static void serve(struct server *server, int socket)
{
    while (flush(server) >= 0 && nghttp2_session_want_read(server->session)) {
        struct pollfd fds[] = {{.fd = socket, .events = POLLIN},
                               {.fd = server->finished[0], .events = POLLIN}};
        bool pending = gnutls_record_check_pending(server->tls) > 0;

        if ((poll(fds, COUNT(fds), pending ? 0 : -1) < 0 && errno != EINTR) ||
            ((pending || fds[0].revents) && receive(server) < 0) ||
            (fds[1].revents && respond(server) < 0))
            return;
    }
}

static int session_new(struct server *server)
{
    nghttp2_session_callbacks *callbacks;

    if (nghttp2_session_callbacks_new(&callbacks) < 0)
        return -1;
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);

    int status = nghttp2_session_server_new(&server->session, callbacks, server);
    nghttp2_session_callbacks_del(callbacks);
    return status < 0 ? -1 : nghttp2_submit_settings(server->session, 0, NULL, 0);
}

int grpc_serve(struct channel *channel, const struct grpc_service *service, struct error *error)
{
    struct server server = {.service = service, .tls = channel->tls};

    if (pipe2(server.started, O_CLOEXEC) < 0 || pipe2(server.finished, O_CLOEXEC) < 0 ||
        session_new(&server) < 0)
        return error_errno(error, "cannot start serving");
    serve(&server, channel->fd);
    service->cancel(service->context);
    close(server.started[1]);
    for (size_t i = 0; i < server.workers.len / sizeof(pthread_t); i++)
        pthread_join(((pthread_t *)server.workers.ptr)[i], NULL);
    buf_free(&server.workers);
    nghttp2_session_del(server.session);
    while (!LIST_EMPTY(&server.calls))
        call_free(LIST_FIRST(&server.calls));
    close(server.started[0]);
    close(server.finished[0]);
    close(server.finished[1]);
    return 0;
}
