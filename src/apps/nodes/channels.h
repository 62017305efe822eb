/*
 * Connections between nodes: HTTP/1.1 in TLS 1.3, under a key that comes from DIR/keys/ and the id
 * of the node that answers. So nobody else can make one, and none can reach the wrong node.
 * For fibers, in a Host or in a command that has started the loop.
 */
#pragma once

#include "engine/keys.h"
#include "net/service.h"
#include "store/homes.h"
#include "targets/depot.h"

enum {
    MAX_ADDRESS_BYTES = 272,
    PEER_PATIENCE_MILLISECONDS = 10000 /* to connect, and for a connection that is idle */
};

struct peer {
    int64_t node;
    char address[MAX_ADDRESS_BYTES]; /* HOST:PORT */
};

struct peer peer_of(const struct home *home);

/* channels.c */

struct channel {
    struct stream *stream;
    int64_t node;
    bool idle;
    struct timer timer;
    LIST_ENTRY(channel) link;
};

/* The key is borrowed. `node` is this one, or 0 in a command. */
void channels_start(const struct key *key, int64_t node);
void channels_stop(void);
/* For a connection that another node has made. */
gnutls_session_t channel_session(void);

/* Uses a kept one if there is any. */
struct channel *channel_open(const struct peer *peer, int64_t deadline, struct error *error);
void channel_close(struct channel *channel, bool reusable);
/* Breaks each that does not lead to a live one of these, which ends the waits on it. */
void channels_cut(struct homes kept);

/* requests.c: POST /VERB/REST, answered with 200, with 404, or with 503 and the cause as text. */

struct peer_request {
    const char *target;
    struct str text;    /* the body, or else: */
    const int *from;    /* a file that is */
    struct buf *answer; /* gets the answer's body, or else: */
    const int *to;      /* an empty file that does. Both may be NULL */
    int64_t patience;   /* for each wait; PEER_PATIENCE_MILLISECONDS unless set */
};

enum depot_result peer_ask(const struct peer *peer, const struct peer_request *request,
                           struct error *error);
/* The same from another thread. */
enum depot_result peer_ask_and_wait(const struct peer *peer, const struct peer_request *request,
                                    struct error *error);

/* Logs why another node could not be reached, but seldom. */
void peer_complain(const struct error *error);

/* Ends the head, and sends that stretch of the file as the body. */
int send_file(struct outgoing *message, int fd, struct extent extent);
/* Writes the body to an empty file, whose position stays at the start. */
int receive_file(struct incoming *message, int fd, struct error *error);

/* The depot that is another node's folder. `locate` is its is_elsewhere(), which names the node. */
typedef int peer_locator(struct peer *out, bool to_write, void *context, struct error *error);

/* remote_blobs.c */
struct depot *depot_of_peer(peer_locator *locate, void *context);
