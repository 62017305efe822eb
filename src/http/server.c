/* The listening socket, the threads that serve it, and their end. */
#include "base/clock.h"
#include "base/file.h"
#include "http/connection.h"
#include "http/tls.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_THREADS = 4,
    DRAIN_PAUSE_MICROSECONDS = 2000
};

/* libmicrohttpd's default admits TLS 1.0 and 1.1. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

int http_listen(const struct sockaddr_storage *address, int *port, struct error *error)
{
    struct sockaddr_storage bound = *address;
    struct sockaddr *plain = (struct sockaddr *)&bound;
    socklen_t len =
        address->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    char host[NI_MAXHOST] = "", service[NI_MAXSERV] = "";
    AUTO_FD fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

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

/* At its own limit libmicrohttpd stops accepting, and clients would hang rather than be refused. */
static enum MHD_Result admit_connection(void *context, const struct sockaddr *peer, socklen_t len)
{
    struct http_server *server = context;

    (void)peer, (void)len;
    return server->connections < server->options.max_connections ? MHD_YES : MHD_NO;
}

static void track_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        server->connections++;
        *state = handshake_begin(server->handshakes, connection);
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

static unsigned thread_count(void)
{
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return MAX_THREADS;
    return MIN((unsigned)CPU_COUNT(&cores), MAX_THREADS);
}

struct http_server *http_start(const struct http_options *options, struct error *error)
{
    struct http_server *server = xcalloc(1, sizeof *server);
    unsigned threads = getenv("T") ? (unsigned)atoi(getenv("T")) : thread_count();

    server->options = *options;
    server->handshakes = handshakes_start(server, error);
    if (!server->handshakes) {
        free(server);
        return NULL;
    }
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_TLS | MHD_ALLOW_SUSPEND_RESUME, 0,
        admit_connection, server, request_advance, server,
        MHD_OPTION_LISTEN_SOCKET, options->socket,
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
        http_stop(TAKE(server));
    }
    return server;
}

/* The socket stays open, as MHD_quiesce_daemon() can abort in a race with its own threads. */
void http_drain(struct http_server *server, int64_t deadline)
{
    server->draining = true;
    while (server->requests > 0 && clock_steady() < deadline)
        usleep(DRAIN_PAUSE_MICROSECONDS);
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    /* libmicrohttpd aborts if it is stopped with a connection suspended. */
    server->stopping = true;
    while (server->suspended > 0) {
        handshakes_expire(server->handshakes, NEVER);
        usleep(DRAIN_PAUSE_MICROSECONDS);
    }
    MHD_stop_daemon(server->daemon);
    handshakes_stop(server->handshakes);
    free(server);
}
