/*
 * Reading and writing, which we do for GnuTLS to close three traps of libmicrohttpd.
 *
 * 1. Under epoll it retries a TLS handshake that would block without ever sleeping, so one slow
 *    client would take a whole core. We suspend the connection until there is more to read.
 * 2. Its timeout starts afresh with each byte, so a trickle could hold a connection for ever.
 * 3. It sends an answer's head and its body apart, as GnuTLS reads a record's. That makes twice the
 *    system calls, so we read ahead, and hold a head back until its body comes.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "http/connection.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    AHEAD_BYTES = 2048,
    HELD_BYTES = 1024,
    MAX_PIECES = 64,
    EVENTS = 64,
    EXPIRY_MILLISECONDS = 1000
};

struct transport {
    struct handshakes *all;
    struct MHD_Connection *connection;
    int socket;
    int64_t deadline;           /* of the handshake, and then of the request that is arriving */
    bool finished;              /* the handshake */
    LIST_ENTRY(transport) link; /* while it waits */
    bool body_follows;          /* the next thing to be sent */
    struct str unread, unsent;  /* in these two: */
    char ahead[AHEAD_BYTES], held[HELD_BYTES];
};

struct handshakes {
    struct http_server *server;
    int poller, stop;
    pthread_t thread;
    pthread_mutex_t mutex;
    LIST_HEAD(, transport) waiting;
};

static void await_client(struct transport *transport)
{
    struct handshakes *all = transport->all;
    struct epoll_event event = {EPOLLIN, {.ptr = transport}};

    if (!connection_suspend(all->server, transport->connection))
        return;
    pthread_mutex_lock(&all->mutex);
    if (epoll_ctl(all->poller, EPOLL_CTL_ADD, transport->socket, &event) == 0)
        LIST_INSERT_HEAD(&all->waiting, transport, link);
    else
        connection_resume(all->server, transport->connection);
    pthread_mutex_unlock(&all->mutex);
}

/* From its first byte a request has the idle limit, and a millisecond for each byte received. */
static bool is_in_time(struct transport *transport, ssize_t received)
{
    int64_t now = clock_steady();

    if (transport->deadline == NEVER)
        transport->deadline = now + transport->all->server->options.idle_seconds * INT64_C(1000);
    transport->deadline += received;
    return now < transport->deadline;
}

static struct transport *transport_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void transport_rest(struct MHD_Connection *connection)
{
    transport_of(connection)->deadline = NEVER;
}

void transport_expect_body(struct MHD_Connection *connection)
{
    transport_of(connection)->body_follows = true;
}

/* Returns how many it skipped. */
static size_t skip(struct str *bytes, size_t most)
{
    size_t count = MIN(most, bytes->len);

    *bytes = (struct str){bytes->ptr + count, bytes->len - count};
    return count;
}

static ssize_t push(gnutls_transport_ptr_t context, const giovec_t *pieces, int count)
{
    struct transport *transport = context;
    struct str *unsent = &transport->unsent;
    bool holds = transport->body_follows && count == 1 && pieces->iov_len <= HELD_BYTES;
    struct iovec all[1 + MAX_PIECES];
    struct msghdr message = {.msg_iov = all, .msg_iovlen = 1 + MIN(count, MAX_PIECES)};

    transport->body_follows = false;
    if (holds) {
        *unsent = (struct str){memcpy(transport->held, pieces->iov_base, pieces->iov_len),
                               pieces->iov_len};
        return (ssize_t)unsent->len;
    }
    memcpy(all + 1, pieces, (message.msg_iovlen - 1) * sizeof *all);
    for (;;) {
        all[0] = (struct iovec){(void *)unsent->ptr, unsent->len};
        ssize_t sent = sendmsg(transport->socket, &message, MSG_NOSIGNAL);

        if (sent > 0)
            sent -= (ssize_t)skip(unsent, sent);
        if (sent != 0)
            return sent;
    }
}

/* libmicrohttpd reads on until it would block, so nothing is forgotten in `ahead`. */
static ssize_t receive(struct transport *transport, void *bytes, size_t size)
{
    struct str *unread = &transport->unread;

    if (unread->len == 0 && size >= AHEAD_BYTES)
        return recv(transport->socket, bytes, size, 0);
    if (unread->len == 0) {
        ssize_t got = recv(transport->socket, transport->ahead, AHEAD_BYTES, 0);

        if (got <= 0)
            return got;
        *unread = (struct str){transport->ahead, got};
    }
    memcpy(bytes, unread->ptr, MIN(size, unread->len));
    return (ssize_t)skip(unread, size);
}

static ssize_t pull(gnutls_transport_ptr_t context, void *bytes, size_t size)
{
    struct transport *transport = context;
    ssize_t got = receive(transport, bytes, size);

    if (got > 0 && transport->finished && !is_in_time(transport, got)) {
        errno = ETIMEDOUT;
        return -1;
    }
    if (got < 0 && errno == EAGAIN && !transport->finished) {
        await_client(transport);
        errno = EAGAIN;
    }
    return got;
}

/* The socket never blocks, so pull() itself can find out. */
static int assume_readable(gnutls_transport_ptr_t context, unsigned milliseconds)
{
    (void)context, (void)milliseconds;
    return 1;
}

static int note_finished(gnutls_session_t session, unsigned type, unsigned when, unsigned incoming,
                         const gnutls_datum_t *message)
{
    struct transport *transport = gnutls_transport_get_ptr(session);

    (void)type, (void)when, (void)message;
    if (incoming) {
        transport->finished = true;
        transport->deadline = NEVER;
    }
    return 0;
}

void *transport_open(struct handshakes *all, struct MHD_Connection *connection)
{
    struct transport *transport = xmalloc(sizeof *transport);
    gnutls_session_t session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;

    *transport = (struct transport){
        .all = all,
        .connection = connection,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .deadline = clock_steady() + all->server->options.idle_seconds * INT64_C(1000),
        .unsent = STR(""),
    };
    gnutls_transport_set_ptr(session, transport);
    gnutls_transport_set_vec_push_function(session, push);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_pull_timeout_function(session, assume_readable);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_FINISHED, GNUTLS_HOOK_POST,
                                       note_finished);
    return transport;
}

/* A socket that is shut down becomes readable, so its handshake resumes and fails. */
void handshakes_expire(struct handshakes *all, int64_t now)
{
    struct transport *transport;

    pthread_mutex_lock(&all->mutex);
    LIST_FOREACH(transport, &all->waiting, link)
        if (transport->deadline <= now)
            shutdown(transport->socket, SHUT_RDWR);
    pthread_mutex_unlock(&all->mutex);
}

static void resume(struct handshakes *all, struct transport *transport)
{
    pthread_mutex_lock(&all->mutex);
    epoll_ctl(all->poller, EPOLL_CTL_DEL, transport->socket, NULL);
    LIST_REMOVE(transport, link);
    connection_resume(all->server, transport->connection);
    pthread_mutex_unlock(&all->mutex);
}

static void *watch_clients(void *argument)
{
    struct handshakes *all = argument;
    struct epoll_event events[EVENTS];

    for (int64_t expired = 0;;) {
        int count = epoll_wait(all->poller, events, EVENTS, EXPIRY_MILLISECONDS);
        int64_t now = clock_steady();

        for (int i = 0; i < count; i++) {
            if (!events[i].data.ptr)
                return NULL;
            resume(all, events[i].data.ptr);
        }
        if (now - expired >= EXPIRY_MILLISECONDS)
            handshakes_expire(all, expired = now);
    }
}

struct handshakes *handshakes_start(struct http_server *server, struct error *error)
{
    int poller = epoll_create1(EPOLL_CLOEXEC), stop = eventfd(0, EFD_CLOEXEC);

    if (epoll_ctl(poller, EPOLL_CTL_ADD, stop, &(struct epoll_event){EPOLLIN, {0}}) < 0) {
        error_errno(error, "cannot watch sockets");
        close(poller);
        close(stop);
        return NULL;
    }
    struct handshakes *all = xmalloc(sizeof *all);
    *all = (struct handshakes){server, poller, stop, .mutex = PTHREAD_MUTEX_INITIALIZER};
    all->thread = thread_start("handshakes", watch_clients, all);
    return all;
}

void handshakes_stop(struct handshakes *all)
{
    if (!all)
        return;
    eventfd_write(all->stop, 1);
    pthread_join(all->thread, NULL);
    close(all->poller);
    close(all->stop);
    free(all);
}
