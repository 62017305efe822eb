/* A buffered connection, plain or TLS, for one reading and one writing fiber at a time. */
#pragma once

#include "net/loop.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>

struct stream {
    struct pollable io;
    int64_t patience; /* how long one wait may last, in milliseconds; NEVER at first */
    bool broken;      /* by an error, or by a write that was cut short; it stays so */
    bool finished;    /* its input has ended */
    size_t moved;     /* since it last let other fibers run */
    struct buf in;
    size_t taken;   /* of `in` */
    struct buf out; /* append to it, then flush */
    gnutls_session_t tls;
    struct buf sealed_in, sealed_out;
    size_t sealed_taken;
};

/* Takes over a non-blocking descriptor. */
struct stream *stream_new(int fd);
/* Returns NULL with errno set. */
struct stream *stream_connect(const struct sockaddr *address, socklen_t len, int64_t deadline);
void stream_free(struct stream *stream);
DEFINE_CLEANUP(struct stream, stream_free)

/* session.c: for GNUTLS_CLIENT or GNUTLS_SERVER. The credentials are borrowed. */
gnutls_session_t tls_session_new(unsigned side, gnutls_certificate_credentials_t credentials);

/* Takes over a session that has its credentials, and shakes hands. Returns 0 or GnuTLS's error. */
int stream_secure(struct stream *stream, gnutls_session_t session, int64_t deadline);

/* What has arrived and is not yet taken. It lasts until the next fill or trim. */
static inline struct str stream_peek(const struct stream *stream)
{
    return (struct str){buf_str(&stream->in).ptr + stream->taken, stream->in.len - stream->taken};
}

static inline void stream_take(struct stream *stream, size_t len)
{
    stream->taken += len;
}

/* Waits for more. Returns 1, 0 at the end, or -1. */
int stream_fill(struct stream *stream);
/* The same, with a deadline in place of its patience. Missing that does not break it. */
int stream_fill_until(struct stream *stream, int64_t deadline);
/* False if peeking finds nothing, and a fill would surely wait. */
bool stream_has_input(const struct stream *stream);

/* Sends `out`, and then `more`, which need not be copied there first. */
int stream_send(struct stream *stream, struct str more);

static inline int stream_flush(struct stream *stream)
{
    return stream_send(stream, STR(""));
}

/* Frees the buffers that are empty, before a rest. */
void stream_trim(struct stream *stream);
