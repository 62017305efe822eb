/*
 * Reading from clients, which we do for GnuTLS to close two traps of libmicrohttpd.
 *
 * 1. Under epoll it retries a TLS handshake that would block without ever sleeping, so one slow
 *    client would take a whole core. We suspend the connection until there is more to read.
 * 2. Its timeout starts afresh with each byte, so a trickle could hold a connection for ever.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "http/connection.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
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

void transport_rest(struct MHD_Connection *connection)
{
    struct transport *transport =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    transport->deadline = NEVER;
}

static ssize_t pull(gnutls_transport_ptr_t context, void *bytes, size_t size)
{
    struct transport *transport = context;
    ssize_t got = recv(transport->socket, bytes, size, 0);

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
    gnutls_transport_ptr_t reader, writer;

    *transport = (struct transport){
        .all = all,
        .connection = connection,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .deadline = clock_steady() + all->server->options.idle_seconds * INT64_C(1000),
    };
    gnutls_transport_get_ptr2(session, &reader, &writer);
    gnutls_transport_set_ptr2(session, transport, writer);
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
