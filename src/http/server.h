/* The API's HTTPS server: whole requests and answers, on loops of its own. It knows no route. */
#pragma once

#include "net/service.h"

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
    struct visit *visit;
};

struct http_handler {
    void *context;
    /* A fiber, once the head is in. It calls http_receive(), and then http_respond(). */
    void (*handle)(void *context, struct http_request *request);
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

/* Reads the body, unless it is over `limit`, which is a fault. -1 if it does not arrive. */
int http_receive(struct http_request *request, size_t limit);

/* `headers` are names and values in turn, ending with NULL. */
void http_respond(struct http_request *request, unsigned status, const char *const *headers,
                  struct str body);

/* Those of the request's server. */
const struct census *http_connections(const struct http_request *request);
