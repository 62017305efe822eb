/* What the files of the server share. */
#pragma once

#include "http/server.h"

#include <stdatomic.h>

enum {
    MAX_LOOPS = 4
};

struct server_loop {
    struct http_server *server;
    struct loop *loop; /* NULL ends the list */
    struct service *service;
};

struct http_server {
    struct http_options options;
    struct server_loop loops[MAX_LOOPS + 1];
    struct census census;
    atomic_int requests; /* that began in time, and have not ended */
    atomic_bool draining;
};

void request_serve(struct visit *visit);
