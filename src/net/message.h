/*
 * HTTP/1.1 messages with streamed bodies. Reading is strict, and framing is always written afresh,
 * so that no two parties can disagree about where a message ends.
 */
#pragma once

#include "net/stream.h"

enum {
    MAX_HEAD_BYTES = 65536,
    MAX_HEADERS = 256,
    HEAD_ROOM_BYTES = 2000, /* that most messages fit in */
    UNKNOWN_LENGTH = -1,
    NO_BODY = -2
};

struct header {
    struct str name, value; /* a NUL follows each */
};

/* incoming.c */

struct incoming {
    struct stream *stream;
    const char *method; /* of a request */
    struct str target;
    unsigned status; /* of a response */
    struct header *headers;
    size_t header_count, head_bytes;
    int64_t length; /* as declared, or one of the two above */
    bool persistent, upgrade, expects, is_old;
    bool ended; /* the body has been read to a clean end */

    int64_t left;
    int framing;
};

#define AUTO_INCOMING CLEANUP(incoming_free) struct incoming

/* Returns 0, -1 if the connection ended, or the status with which to refuse it. */
int incoming_read_request(struct incoming *out, struct stream *stream);
/* Passes over interim responses but 101. `method` is the request's. */
int incoming_read_response(struct incoming *out, struct stream *stream, const char *method);
void incoming_free(struct incoming *message);

/* The first of that name, in any case; `ptr` is NULL if there is none. */
struct str incoming_header(const struct incoming *message, const char *name);
/* The body's next piece, which lasts until the next call. Returns 1, 0 at a clean end, or -1. */
int incoming_next(struct incoming *message, struct str *piece);
/* Appends the rest of the body. Returns 0, 1 if there is more than `max`, or -1. */
int incoming_collect(struct incoming *message, struct buf *out, size_t max);
/* Drops the rest of the body, unless that is huge or takes longer. */
void incoming_drain(struct incoming *message, int64_t milliseconds);

/* Whether two header names or tokens are the same, but for case. */
bool is_same_word(struct str a, struct str b);
/* Whether a comma-separated list has the token. */
bool has_token(struct str list, struct str token);

/* outgoing.c. In this order: begin, headers, end the head, write, finish. */

struct outgoing {
    struct stream *stream;
    int64_t left;
    bool chunked;
    bool mute;    /* it answers a HEAD, so writes are dropped */
    bool closing; /* the connection ends with it */
    bool is_old;  /* it answers HTTP/1.0 */
    bool needs_date;
    unsigned status;
    bool ended; /* it has been sent whole */
};

void outgoing_request(struct outgoing *out, struct stream *stream, const char *method,
                      struct str target);
/* The value holds no CR, LF or NUL: it is ours, or came from an incoming message. */
void outgoing_header(struct outgoing *message, struct str name, struct str value);
/* `length` may be UNKNOWN_LENGTH or NO_BODY. Nothing is sent until a write or the finish. */
void outgoing_end_head(struct outgoing *message, int64_t length);
/* Sends it now. */
int outgoing_write(struct outgoing *message, struct str piece);
/* Sends the last piece. A message that is never finished breaks off, and its reader sees that. */
int outgoing_finish(struct outgoing *message, struct str piece);

/* reasons.c: "Not Found" for 404; "" for a status that has none. */
const char *status_reason(unsigned status);
