/* The server's side of RFC 6455, without extensions. wslay reads and writes the frames. */
#pragma once

#include "net/message.h"

enum opcode {
    OPCODE_TEXT = 1,
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
    OPCODE_PING = 9,
    OPCODE_PONG = 10
};

enum {
    CLOSE_NORMAL = 1000,
    CLOSE_GOING_AWAY = 1001,
    CLOSE_PROTOCOL_ERROR = 1002,
    CLOSE_WITHOUT_CODE = 1005,
    CLOSE_BAD_TEXT = 1007,
    CLOSE_TOO_BIG = 1009,
    CLOSE_INTERNAL_ERROR = 1011,
    CLOSE_RESTART = 1012,
    CLOSE_TRY_LATER = 1013,

    MAX_REASON_BYTES = 123,
    MAX_FRAME_HEAD_BYTES = 10
};

bool websocket_is_handshake(const struct incoming *request);
/* Appends the value of Sec-WebSocket-Accept. */
void websocket_put_accept(struct buf *out, const struct incoming *request);
/* Whether a value of Sec-WebSocket-Protocol has exactly that one. */
bool websocket_offers(struct str list, struct str protocol);

/* Appends one whole frame. */
void websocket_write(struct buf *out, enum opcode opcode, struct str payload);
/* Appends the payload of a Close frame. */
void websocket_put_close(struct buf *out, unsigned code, struct str reason);

/* A piece of a message, or a whole control frame. It lasts until the next read. */
struct websocket_input {
    enum opcode opcode;
    struct str payload; /* of a Close frame, the reason */
    unsigned code;      /* of a Close frame */
    uint64_t announced; /* the length of the message, up to the end of this frame */
    bool is_last;
};

enum websocket_result {
    WEBSOCKET_READ,
    WEBSOCKET_QUIET, /* between two messages, and with no input: the reader holds nothing */
    WEBSOCKET_MALFORMED,
    WEBSOCKET_LOST, /* the connection has ended, or the time is up */
};

struct websocket_reader *websocket_reader_new(struct stream *stream);
void websocket_reader_free(struct websocket_reader *reader);
/* Waits only within a message, and then no longer than the stream's patience. */
enum websocket_result websocket_read(struct websocket_reader *reader, struct websocket_input *out,
                                     int64_t deadline);
