/*
 * A call belongs to its stream until the request is whole, then to a fiber, and then to the stream
 * again, so a stream that is reset meanwhile frees nothing in use. A request that never ends, as
 * the tool's broker sends, is never answered, and keeps the tool from closing an idle connection.
 */
#include "provider/grpc.h"

#include "provider/fiber.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/queue.h>

#define HEADER(name, value)                                                                        \
    ((nghttp2_nv){(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), 0})

enum {
    PREFIX_BYTES = 5, /* before a message: whether it is compressed, and its length */
    RECORD_BYTES = 16384,
    WINDOW_BYTES = 1 << 30, /* a request is kept whole anyway, so the tool need never pause */
};

struct server {
    const struct grpc_service *service;
    gnutls_session_t tls;
    nghttp2_session *session;
    LIST_HEAD(, call) calls;
};

struct call {
    LIST_ENTRY(call) link;
    struct server *server;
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

static void respond(struct call *call)
{
    nghttp2_session *session = call->server->session;
    nghttp2_nv headers[] = {HEADER(":status", "200"), HEADER("content-type", "application/grpc")};
    nghttp2_data_provider body = {.source.ptr = call, .read_callback = read_response};

    if (nghttp2_session_set_stream_user_data(session, call->stream, call) < 0)
        call_free(call);
    else if (nghttp2_submit_response(session, call->stream, headers, COUNT(headers), &body) < 0)
        abort(); /* on an open stream, only memory can be lacking */
}

static void call_run(void *context)
{
    struct call *call = context;
    const struct grpc_service *service = call->server->service;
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
    respond(call);
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct server *server = context;

    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;

    struct call *call = xmalloc(sizeof *call);

    *call = (struct call){.server = server, .stream = frame->hd.stream_id, .request.secret = true};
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

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame,
                    __attribute__((unused)) void *context)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (call && frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        nghttp2_session_set_stream_user_data(session, call->stream, NULL);
        fiber_start(call_run, call);
    }
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, __attribute__((unused)) uint32_t code,
                    __attribute__((unused)) void *context)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);

    if (call)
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
    const struct grpc_service *service = server->service;

    while (flush(server) >= 0 && nghttp2_session_want_read(server->session)) {
        if ((gnutls_record_check_pending(server->tls) || service->turn(socket, service->context)) &&
            receive(server) < 0)
            break;
        fibers_resume();
    }
    service->cancel(service->context);
    while (fibers_resume())
        service->turn(-1, service->context);
}

static int session_new(struct server *server)
{
    nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES};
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
    if (status < 0 || nghttp2_submit_settings(server->session, 0, &window, 1) < 0)
        return -1;
    return nghttp2_session_set_local_window_size(server->session, 0, 0, WINDOW_BYTES);
}

int grpc_serve(struct channel *channel, const struct grpc_service *service, struct error *error)
{
    struct server server = {.service = service, .tls = channel->tls};

    if (session_new(&server) < 0)
        return error_set(error, "cannot start an HTTP/2 session");
    serve(&server, channel->fd);
    nghttp2_session_del(server.session);
    while (!LIST_EMPTY(&server.calls))
        call_free(LIST_FIRST(&server.calls));
    return 0;
}
