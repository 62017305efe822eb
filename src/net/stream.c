/*
 * GnuTLS only ever reads from and writes to our buffers. So no fiber waits inside it, and many
 * records share a system call.
 */
#include "net/stream.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    RECORD_BYTES = 16384,
    READ_BYTES = 65000,
    SEND_BYTES = 128 << 10,
    TURN_BYTES = 1 << 20 /* after which a fast peer lets the other fibers run */
};

struct stream *stream_new(int fd)
{
    struct stream *stream = xcalloc(1, sizeof *stream);

    pollable_open(&stream->io, fd);
    stream->patience = NEVER;
    return stream;
}

struct stream *stream_connect(const struct sockaddr *address, socklen_t len, int64_t deadline)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return NULL;
    int failure = connect(fd, address, len) < 0 ? errno : 0;
    struct stream *stream = stream_new(fd);

    if (failure == EINPROGRESS) {
        stream->io.writable = false;
        failure = ETIMEDOUT;
        if (pollable_await_room(&stream->io, deadline))
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    }
    if (failure)
        stream_free(TAKE(stream));
    errno = failure;
    return stream;
}

static int64_t deadline_of(const struct stream *stream)
{
    return stream->patience == NEVER ? NEVER : clock_steady() + stream->patience;
}

static void share_the_loop(struct stream *stream, size_t moved)
{
    stream->moved += moved;
    if (stream->moved < TURN_BYTES)
        return;
    stream->moved = 0;
    fiber_yield();
}

/* A short read has emptied the socket, which saves the read that would say so. */
static ssize_t read_now(struct stream *stream, struct buf *to)
{
    if (!stream->io.readable) {
        errno = EAGAIN;
        return -1;
    }
    ssize_t got = read(stream->io.fd, buf_reserve(to, READ_BYTES), READ_BYTES);

    if (got > 0 ? got < READ_BYTES && !stream->io.hung_up : got < 0 && errno == EAGAIN)
        stream->io.readable = false;
    buf_grew(to, (size_t)MAX(got, 0));
    return got;
}

static ssize_t pull(gnutls_transport_ptr_t context, void *bytes, size_t size)
{
    struct stream *stream = context;

    if (stream->sealed_taken == stream->sealed_in.len) {
        stream->sealed_taken = stream->sealed_in.len = 0;

        ssize_t got = read_now(stream, &stream->sealed_in);
        if (got <= 0)
            return got;
    }
    size = MIN(size, stream->sealed_in.len - stream->sealed_taken);
    memcpy(bytes, stream->sealed_in.ptr + stream->sealed_taken, size);
    stream->sealed_taken += size;
    return (ssize_t)size;
}

static ssize_t push(gnutls_transport_ptr_t context, const void *bytes, size_t size)
{
    buf_add(&((struct stream *)context)->sealed_out, bytes, size);
    return (ssize_t)size;
}

/* Writes `first`, which may grow meanwhile, and then `more`. */
static int write_all(struct stream *stream, struct buf *first, struct str more)
{
    size_t sent = 0;

    while (sent < first->len + more.len && !stream->broken) {
        size_t of_first = MIN(sent, first->len), of_more = sent - of_first;
        struct iovec parts[] = {{(char *)buf_str(first).ptr + of_first, first->len - of_first},
                                {more.len ? (char *)more.ptr + of_more : "", more.len - of_more}};
        ssize_t put = writev(stream->io.fd, parts, more.len ? 2 : 1);

        if (put >= 0) {
            sent += (size_t)put;
        } else if (errno == EAGAIN) {
            stream->io.writable = false;
            stream->broken = !pollable_await_room(&stream->io, deadline_of(stream));
        } else {
            stream->broken = true;
        }
    }
    first->len = 0;
    share_the_loop(stream, sent);
    return stream->broken ? -1 : 0;
}

int stream_secure(struct stream *stream, gnutls_session_t session, int64_t deadline)
{
    stream->tls = session;
    gnutls_transport_set_ptr(session, stream);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_push_function(session, push);
    gnutls_handshake_set_timeout(session, 0);
    for (;;) {
        int result = gnutls_handshake(session);

        if (gnutls_error_is_fatal(result))
            gnutls_alert_send_appropriate(session, result);
        if (write_all(stream, &stream->sealed_out, STR("")) < 0 && !gnutls_error_is_fatal(result))
            result = GNUTLS_E_PUSH_ERROR;
        if (result == GNUTLS_E_AGAIN && !stream_has_input(stream) &&
            !pollable_await_input(&stream->io, deadline))
            result = GNUTLS_E_TIMEDOUT;
        if (result == 0 || gnutls_error_is_fatal(result)) {
            stream->broken = result < 0;
            return result;
        }
    }
}

/* As read_now(). An end without close_notify is an error, since it may be a cut. */
static ssize_t unseal(struct stream *stream)
{
    ssize_t got, total = 0;

    do {
        got = gnutls_record_recv(stream->tls, buf_reserve(&stream->in, RECORD_BYTES), RECORD_BYTES);
        buf_grew(&stream->in, (size_t)MAX(got, 0));
        total += MAX(got, 0);
    } while (got > 0 && total < READ_BYTES && stream->sealed_taken < stream->sealed_in.len);

    stream->finished |= got == 0;
    stream->broken |= got < 0 && got != GNUTLS_E_AGAIN;
    errno = got == GNUTLS_E_AGAIN ? EAGAIN : EPROTO;
    return total || got == 0 ? total : -1;
}

static void drop_taken(struct stream *stream)
{
    struct str rest = stream_peek(stream);

    if (!stream->taken)
        return;
    memmove(stream->in.ptr, rest.ptr, rest.len);
    stream->in.len = rest.len;
    stream->taken = 0;
}

int stream_fill(struct stream *stream)
{
    return stream_fill_until(stream, deadline_of(stream));
}

int stream_fill_until(struct stream *stream, int64_t deadline)
{
    drop_taken(stream);
    while (!stream->finished) {
        if (fiber_is_cancelled())
            return -1;
        ssize_t got = stream->tls ? unseal(stream) : read_now(stream, &stream->in);

        if (got > 0) {
            share_the_loop(stream, (size_t)got);
            return 1;
        }
        stream->finished = got == 0;
        if (got < 0 && errno != EAGAIN) {
            stream->broken = true;
            return -1;
        }
        if (got < 0 && stream->sealed_taken == stream->sealed_in.len &&
            !pollable_await_input(&stream->io, deadline))
            return -1;
    }
    return 0;
}

bool stream_has_input(const struct stream *stream)
{
    return stream->taken < stream->in.len || stream->sealed_taken < stream->sealed_in.len ||
           stream->io.readable || stream->finished;
}

static void seal(struct stream *stream, struct str text)
{
    while (text.len && !stream->broken) {
        ssize_t put = gnutls_record_send(stream->tls, text.ptr, text.len);

        stream->broken = put < 0;
        text = (struct str){text.ptr + MAX(put, 0), text.len - (size_t)MAX(put, 0)};
        if (stream->sealed_out.len >= SEND_BYTES)
            write_all(stream, &stream->sealed_out, STR(""));
    }
}

int stream_send(struct stream *stream, struct str more)
{
    struct buf *out = &stream->out;

    if (!stream->tls)
        return write_all(stream, out, more);
    buf_reserve(&stream->sealed_out, MIN(out->len + more.len, SEND_BYTES) + RECORD_BYTES);
    if (out->len && out->len < RECORD_BYTES && more.len) {
        size_t shared = MIN(more.len, RECORD_BYTES - out->len);

        buf_add(out, more.ptr, shared);
        more = (struct str){more.ptr + shared, more.len - shared};
    }
    seal(stream, buf_str(out));
    out->len = 0;
    seal(stream, more);
    return write_all(stream, &stream->sealed_out, STR(""));
}

static void trim(struct buf *buf, size_t *taken)
{
    if (*taken < buf->len)
        return;
    buf_free(buf);
    *taken = 0;
}

void stream_trim(struct stream *stream)
{
    trim(&stream->in, &stream->taken);
    trim(&stream->sealed_in, &stream->sealed_taken);
    trim(&stream->out, &(size_t){0});
    trim(&stream->sealed_out, &(size_t){0});
    stream->moved = 0;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    if (stream->tls && !stream->broken && gnutls_bye(stream->tls, GNUTLS_SHUT_WR) == 0)
        send(stream->io.fd, stream->sealed_out.ptr, stream->sealed_out.len, 0);
    if (stream->tls)
        gnutls_deinit(stream->tls);
    pollable_close(&stream->io);
    buf_free(&stream->in);
    buf_free(&stream->out);
    buf_free(&stream->sealed_in);
    buf_free(&stream->sealed_out);
    free(stream);
}
