/* An HTTPS server on libmicrohttpd, with its traps closed. It knows nothing of the API. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/socket.h>

enum {
    HTTP_MAX_HEAD_BYTES = 16384
};

/* What the server itself finds wrong with a request. The handler still words the answer. */
enum http_fault {
    HTTP_SOUND,
    HTTP_BAD_FRAMING, /* nobody could agree where its body ends */
    HTTP_HEAD_TOO_LARGE,
    HTTP_BODY_TOO_LARGE,
    HTTP_TOO_LATE, /* it began after http_drain() */
};

struct http_request {
    const char *method;
    struct str path, query; /* as sent, with their escapes */
    struct buf body;        /* wiped afterwards */
    bool has_body;          /* even if it was not kept */
    enum http_fault fault;
    void *context; /* the handler's */
};

/* All of these run on the connection's thread. */
struct http_handler {
    void *context;
    /*
     * The headers are in. Returns the most body that it wants; 0 throws the body away. Or it calls
     * http_suspend(), and runs again after http_resume().
     */
    size_t (*begin)(void *context, struct http_request *request);
    /* The body is in. Calls http_respond() or http_suspend(); after http_resume(), runs again. */
    void (*handle)(struct http_request *request);
    /* After any begin(), answered or not. */
    void (*end)(struct http_request *request);
};

struct http_options {
    int socket; /* from http_listen(); a server that starts takes it over */
    unsigned max_connections, idle_seconds;
    struct http_handler handler;
};

/* Returns a listening socket, and sets the port that it got. */
int http_listen(const struct sockaddr_storage *address, int *port, struct error *error);

/* Needs tls_open(). */
struct http_server *http_start(const struct http_options *options, struct error *error);
/* Marks new requests as too late, and waits for the others until that clock_steady() time. */
void http_drain(struct http_server *server, int64_t deadline);
void http_stop(struct http_server *server);

/* Sets `value` to the header's first, or to none, and returns how many there are. */
int http_header(const struct http_request *request, const char *name, struct str *value);

/* `headers` are names and values in turn, ending with NULL. Takes over the body. */
void http_respond(struct http_request *request, unsigned status, const char *const *headers,
                  struct buf *body);

struct http_connections {
    unsigned open;
    uint64_t refused;
};

/* Those of the request's server. */
struct http_connections http_connections(const struct http_request *request);

/* "Not Found" for 404. */
const char *http_reason(unsigned status);

/* False if the server is stopping. Otherwise some thread must call http_resume(), once. */
bool http_suspend(struct http_request *request);
void http_resume(struct http_request *request);
