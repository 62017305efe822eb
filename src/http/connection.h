/* What server.c and request.c share. */
#pragma once

#include "http/server.h"

#include <microhttpd.h>
#include <stdatomic.h>

struct http_server {
    struct MHD_Daemon *daemon;
    struct http_options options;
    atomic_uint connections;
    atomic_int requests; /* that began in time, and have not ended */
    atomic_int suspended;
    atomic_bool draining, stopping;
};

/* libmicrohttpd's callbacks, in the order of a request's life. */
void *request_open(void *server, const char *target, struct MHD_Connection *connection);
enum MHD_Result request_advance(void *server, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *data,
                                size_t *size, void **state);
void request_close(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why);
