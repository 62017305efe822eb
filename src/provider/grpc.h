/* A gRPC server for unary calls on one connection. Each call runs as a fiber. */
#pragma once

#include "base/buf.h"
#include "provider/channel.h"

enum grpc_status {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_UNIMPLEMENTED = 12,
};

struct grpc_service {
    /* Appends the answer to `response`. */
    enum grpc_status (*call)(const char *path, struct str request, struct buf *response,
                             void *context);
    /* Moves on what calls wait for, or sleeps. Returns whether `socket`, unless -1, has input. */
    bool (*turn)(int socket, void *context);
    /* The connection has ended: make the calls that still run return soon. */
    void (*cancel)(void *context);
    void *context;
};

/* Returns once the connection has ended, and every call with it. */
int grpc_serve(struct channel *channel, const struct grpc_service *service, struct error *error);
