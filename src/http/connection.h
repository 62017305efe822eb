/* What the files of the server share. */
#pragma once

#include "http/server.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>

struct http_server {
    struct MHD_Daemon *daemon;
    struct http_options options;
    struct handshakes *handshakes;
    pthread_t acceptor;
    atomic_uint connections;
    _Atomic uint64_t refused;
    atomic_int requests; /* that began in time, and have not ended */
    atomic_int suspended;
    atomic_bool draining, stopping;
};

/* server.c */

/* False if the server is stopping. */
bool connection_suspend(struct http_server *server, struct MHD_Connection *connection);
void connection_resume(struct http_server *server, struct MHD_Connection *connection);

/* transport.c */

struct handshakes *handshakes_start(struct http_server *server, struct error *error);
void handshakes_stop(struct handshakes *all);
/* Returns memory to free when the connection has closed. */
void *transport_open(struct handshakes *all, struct MHD_Connection *connection);
/* A request has ended, so the next has its own time to arrive. */
void transport_rest(struct MHD_Connection *connection);
/* The answer about to be sent has a body, so its head may wait for that. */
void transport_expect_body(struct MHD_Connection *connection);
/* Breaks off those that wait, and are out of time at that clock_steady(). */
void handshakes_expire(struct handshakes *all, int64_t now);

/* request.c: libmicrohttpd's callbacks, in the order of a request's life. */
void *request_open(void *server, const char *target, struct MHD_Connection *connection);
enum MHD_Result request_advance(void *server, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *data,
                                size_t *size, void **state);
void request_close(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why);
