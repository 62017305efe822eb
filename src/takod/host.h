/* A running Host: its parts, started and stopped in order. */
#pragma once

#include "takod/config.h"

struct host {
    const struct config *config;
    int lock;
    char *origin;
    struct engine *engine;
    struct drivers *drivers;
    struct api *api;
    struct http_server *server;
};

/* Takes the data folder and opens the engine. host_close() follows, whatever these return. */
int host_open(struct host *host, const struct config *config, struct error *error);
/* Brings in the Forms and starts to answer. */
int host_serve(struct host *host, struct error *error);
/* Lets requests and calls under way finish, for up to limits.drainSeconds. */
void host_close(struct host *host);
