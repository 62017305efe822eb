/* One call from the tool: its messages, and what it has to tell the user. */
#pragma once

#include "client/client.h"
#include "provider/grpc.h"

#include <plugin.pb-c.h>

struct rpc {
    struct provider *provider;
    const void *request;
    void *response;
    struct pool pool;       /* what the response points to */
    struct buf diagnostics; /* of Diagnostic pointers */
};

/* For grpc_service, whose context is the provider. */
enum grpc_status rpc_dispatch(const char *path, struct str request, struct buf *response,
                              void *context);

/* A message for the response: RPC_NEW(rpc, Value, VALUE__INIT). */
#define RPC_NEW(rpc, type, init) ((type *)pool_copy(&(rpc)->pool, &(type)init, sizeof(type)))

/* Copies, for the response, the elements that were added to a buffer. */
void *rpc_array(struct rpc *rpc, size_t *count, const struct buf *pointers);
void pointers_add(struct buf *pointers, void *pointer);

/* `pointer` is a JSON Pointer into the block, such as "/spec/key". */
Path *rpc_path(struct rpc *rpc, const char *pointer);

/* `pointer` may be "" for the whole block. An error returns -1. */
int rpc_error(struct rpc *rpc, const char *pointer, const char *summary, const char *format, ...)
    PRINTF(4, 5);
void rpc_warning(struct rpc *rpc, const char *pointer, const char *summary, const char *format, ...)
    PRINTF(4, 5);
/* An error from libtako, at the attribute that it names, and with `advice` if that is not NULL. */
int rpc_failed(struct rpc *rpc, const char *summary, const tako_error *error, const char *advice);

/* The calls. Each fills the response, and returns -1 once it has reported an error. */
int schemas_describe(struct rpc *rpc);
int provider_configure(struct rpc *rpc);
int provider_stop(struct rpc *rpc);
int provider_shut_down(struct rpc *rpc);
int resource_validate(struct rpc *rpc);
int resource_upgrade(struct rpc *rpc);
int resource_read(struct rpc *rpc);
int resource_import(struct rpc *rpc);
int resource_plan(struct rpc *rpc);
int resource_apply(struct rpc *rpc);
int data_validate(struct rpc *rpc);
int data_read(struct rpc *rpc);
