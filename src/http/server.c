/* The listening socket, the threads that serve it, and their end. */
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "http/connection.h"
#include "http/tls.h"
#include "net/stream.h"

#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

enum {
    MAX_THREADS = 4,
    PAUSE_MICROSECONDS = 2000
};

int http_listen(const struct sockaddr_storage *address, int *port, struct error *error)
{
    struct sockaddr_storage bound = *address;
    struct sockaddr *plain = (struct sockaddr *)&bound;
    socklen_t len =
        address->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    char host[NI_MAXHOST] = "", service[NI_MAXSERV] = "";
    AUTO_FD fd = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    getnameinfo(plain, len, host, sizeof host, service, sizeof service,
                NI_NUMERICHOST | NI_NUMERICSERV);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, plain, len) < 0 || listen(fd, SOMAXCONN) < 0 || getsockname(fd, plain, &len) < 0)
        return error_errno(error, "cannot listen on %s, port %s", host, service);

    /* The port lies at the same place in both kinds of address. */
    *port = ntohs(((struct sockaddr_in *)plain)->sin_port);
    int listening = fd;
    fd = -1;
    return listening;
}

static void refuse_connection(struct http_server *server, int fd)
{
    uint64_t refused = ++server->refused;

    close(fd);
    if ((refused & (refused - 1)) == 0) /* ever more rarely */
        log_warn("refusing connections past limits.maxConnections");
}

/*
 * Left to accept for itself, libmicrohttpd gives a burst of connections to one thread, and leaves
 * clients hanging at its limit. It shares out those that it is handed.
 */
static void *accept_connections(void *argument)
{
    struct http_server *server = argument;

    while (!server->stopping) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        int fd = accept4(server->options.socket, (struct sockaddr *)&peer, &len,
                         SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0) {
            usleep(PAUSE_MICROSECONDS);
        } else if (server->connections >= server->options.max_connections) {
            refuse_connection(server, fd);
        } else {
            server->connections++;
            if (!MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, len))
                server->connections--;
        }
    }
    return NULL;
}

static void track_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = transport_open(server->handshakes, connection);
    } else {
        server->connections--;
        free(*state);
    }
}

bool connection_suspend(struct http_server *server, struct MHD_Connection *connection)
{
    server->suspended++;
    if (server->stopping) {
        server->suspended--;
        return false;
    }
    MHD_suspend_connection(connection);
    return true;
}

void connection_resume(struct http_server *server, struct MHD_Connection *connection)
{
    MHD_resume_connection(connection);
    server->suspended--;
}

struct http_server *http_start(const struct http_options *options, struct error *error)
{
    struct http_server *server = xcalloc(1, sizeof *server);
    unsigned threads = threads_for_spare_cores(MAX_THREADS);

    server->options = *options;
    server->handshakes = handshakes_start(server, error);
    if (!server->handshakes) {
        free(server);
        return NULL;
    }
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_TLS | MHD_ALLOW_SUSPEND_RESUME |
            MHD_USE_NO_LISTEN_SOCKET,
        0, NULL, NULL, request_advance, server,
        MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0,
        /* Each thread gets an equal share, and any one of them may take every connection. */
        MHD_OPTION_CONNECTION_LIMIT, (options->max_connections + 1) * threads,
        MHD_OPTION_CONNECTION_TIMEOUT, options->idle_seconds,
        MHD_OPTION_HTTPS_PRIORITIES, TLS_PRIORITIES,
        MHD_OPTION_HTTPS_CERT_CALLBACK2, tls_present,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_URI_LOG_CALLBACK, request_open, server,
        MHD_OPTION_NOTIFY_COMPLETED, request_close, server,
        MHD_OPTION_NOTIFY_CONNECTION, track_connection, server,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        error_errno(error, "cannot start the HTTPS server");
        handshakes_stop(server->handshakes);
        free(server);
        return NULL;
    }
    server->acceptor = thread_start("acceptor", accept_connections, server);
    return server;
}

void http_drain(struct http_server *server, int64_t deadline)
{
    server->draining = true;
    while (server->requests > 0 && clock_steady() < deadline)
        usleep(PAUSE_MICROSECONDS);
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    server->stopping = true;
    shutdown(server->options.socket, SHUT_RDWR);
    pthread_join(server->acceptor, NULL);
    close(server->options.socket);
    /* libmicrohttpd aborts if it is stopped with a connection suspended. */
    while (server->suspended > 0) {
        handshakes_expire(server->handshakes, NEVER);
        usleep(PAUSE_MICROSECONDS);
    }
    MHD_stop_daemon(server->daemon);
    handshakes_stop(server->handshakes);
    free(server);
}
