/* An HTTP/1.1 server on one loop. Each request has a fiber, and an idle connection has none. */
#pragma once

#include "net/message.h"

/* One request and its response. Its fiber is cancelled if the client goes away. */
struct visit {
    struct incoming request;
    struct outgoing response;
    unsigned refusal; /* the status that its head deserves; only a `manual` handler sees one */
    void *context;    /* the service's */
    struct connection *connection;
};

/* Of connections. Services on several loops may share one. */
struct census {
    _Atomic unsigned open;
    _Atomic uint64_t refused;
};

struct service_options {
    void (*handle)(struct visit *visit);
    void *context;
    /* Makes each connection's TLS session; NULL for none. */
    gnutls_session_t (*new_session)(void);
    int64_t patience;         /* for a client that sends or takes nothing; may be NEVER */
    unsigned max_connections; /* 0 for no limit */
    struct census *census;    /* NULL for one of its own */
    /* The handler words refusals and calls visit_continue(). It is not cancelled by a hang-up. */
    bool manual;
    /* After each handshake, good or bad. False closes the connection. May be NULL. */
    bool (*end_handshake)(gnutls_session_t session);
};

/* Takes over the listening socket, which may be -1. */
struct service *service_start(int listener, const struct service_options *options);
/* Takes over a connected, non-blocking socket. */
void service_adopt(struct service *service, int fd);
/* Lets requests under way go on until the deadline, cancels the rest, and waits for their end. */
void service_stop(struct service *service, int64_t deadline);
unsigned service_connections(const struct service *service);

/* Tells a client that has asked first to send its body. */
void visit_continue(struct visit *visit);
/* Begins the response; net/message.h has the steps that follow. */
struct outgoing *visit_respond(struct visit *visit, unsigned status);
/* A whole response. */
void visit_answer(struct visit *visit, unsigned status, const char *type, struct str body);
/* One that says the status in plain text, and why unless that is NULL. */
void visit_refuse(struct visit *visit, unsigned status, const char *why);
/* The client's IP address, or "". */
const char *visit_peer(const struct visit *visit);
/* After a finished 101: the caller owns the connection from now on. */
struct stream *visit_take_stream(struct visit *visit);

/* relay.c: passing a visit on to another server, with both bodies streaming at once. */

struct relay {
    struct visit *visit;
    struct outgoing request;
    struct incoming response;
    struct header added; /* to the response, if it has a name */
    struct fiber *upload;
    bool uploading;
    bool verbatim; /* to another node, so the headers named Tako-* pass too, both ways */
};

/* Writes the request's head but for its end, so that the caller may add headers. */
void relay_begin(struct relay *relay, struct visit *visit, struct stream *upstream,
                 struct str target);
/* After relay_begin(), for a server that is this same Host. */
void relay_verbatim(struct relay *relay);
/* Sends the request, and waits for the head of the response. */
int relay_await(struct relay *relay);
/* Passes the response on. After a 101 it joins the two connections until one ends. */
int relay_respond(struct relay *relay);
/* A must after relay_begin(). Returns whether `upstream` can take another request. */
bool relay_end(struct relay *relay);

/* Copies the headers that belong to the message: not the connection's, nor those named Tako-*. */
void copy_headers(struct outgoing *to, const struct incoming *from);
/* Streams the rest of the body, and finishes `to`. */
int copy_body(struct outgoing *to, struct incoming *from);
