/* The listening socket, the loops that serve it, and their end. */
#include "base/file.h"
#include "base/thread.h"
#include "http/state.h"
#include "net/tls.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

enum {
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

static void start_service(void *argument)
{
    struct server_loop *part = argument;
    struct http_server *server = part->server;
    struct service_options options = {
        .handle = request_serve,
        .context = server,
        .new_session = tls_api_session,
        .end_handshake = tls_end_handshake,
        .patience = server->options.idle_seconds * INT64_C(1000),
        .max_connections = server->options.max_connections,
        .census = &server->census,
        .manual = true,
    };

    /* Every loop accepts, so a connection goes to one that is not busy. */
    part->service = service_start(fcntl(server->options.socket, F_DUPFD_CLOEXEC, 0), &options);
}

static void stop_service(void *part)
{
    service_stop(((struct server_loop *)part)->service, 0);
}

static void stop_loops(struct http_server *server)
{
    for (struct server_loop *part = server->loops; part->loop; part++) {
        loop_call_on(part->loop, stop_service, part);
        loop_close(part->loop);
    }
    free(server);
}

struct http_server *http_start(const struct http_options *options, struct error *error)
{
    struct http_server *server = xcalloc(1, sizeof *server);
    unsigned count = threads_for_spare_cores(MAX_LOOPS);

    server->options = *options;
    for (struct server_loop *part = server->loops; part < server->loops + count; part++) {
        *part = (struct server_loop){server, .loop = loop_open("api", error)};
        if (!part->loop) {
            stop_loops(server);
            return NULL;
        }
        loop_call_on(part->loop, start_service, part);
    }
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
    close(server->options.socket);
    stop_loops(server);
}
