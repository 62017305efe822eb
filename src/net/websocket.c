#include "net/websocket.h"

#include <gnutls/crypto.h>
#include <sys/param.h>
#include <wslay/wslay.h>

#define KEY "Sec-WebSocket-Key"
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    KEY_BYTES = 16,
    SHA1_BYTES = 20,
    MAX_CONTROL_BYTES = 125
};

struct websocket_reader {
    struct stream *stream;
    wslay_frame_context_ptr frames;
    bool in_frame;  /* some of it has been taken from the stream */
    uint64_t left;  /* of its payload, once that is known */
    uint8_t opcode; /* of the message that is under way, or 0 */
    uint64_t announced;
    struct buf control;
};

bool websocket_is_handshake(const struct incoming *request)
{
    AUTO_BUF key = {0};

    return request->upgrade && !request->is_old && streq(request->method, "GET") &&
           str_equal(incoming_header(request, "Sec-WebSocket-Version"), STR("13")) &&
           incoming_header(request, KEY).ptr &&
           buf_decode_base64(&key, incoming_header(request, KEY)) && key.len == KEY_BYTES;
}

void websocket_put_accept(struct buf *out, const struct incoming *request)
{
    char digest[SHA1_BYTES];
    AUTO_BUF text = {0};

    buf_put(&text, incoming_header(request, KEY));
    buf_put(&text, STR(KEY_SUFFIX));
    gnutls_hash_fast(GNUTLS_DIG_SHA1, text.ptr, text.len, digest);
    buf_put_base64(out, (struct str){digest, sizeof digest});
}

bool websocket_offers(struct str list, struct str protocol)
{
    for (const char *at = list.ptr; at && *(at += strspn(at, ", \t"));) {
        struct str offered = {at, strcspn(at, ", \t")};

        if (str_equal(offered, protocol))
            return true;
        at += offered.len;
    }
    return false;
}

static ssize_t append(const uint8_t *bytes, size_t len, int flags, void *out)
{
    (void)flags;
    buf_add(out, bytes, len);
    return (ssize_t)len;
}

void websocket_write(struct buf *out, enum opcode opcode, struct str payload)
{
    wslay_frame_context_ptr frames;

    if (wslay_frame_context_init(&frames, &(struct wslay_frame_callbacks){.send_callback = append},
                                 out) != 0)
        abort();
    buf_reserve(out, payload.len + MAX_FRAME_HEAD_BYTES);
    wslay_frame_send(frames, &(struct wslay_frame_iocb){.fin = 1,
                                                        .opcode = (uint8_t)opcode,
                                                        .payload_length = payload.len,
                                                        .data = (const uint8_t *)payload.ptr,
                                                        .data_length = payload.len});
    wslay_frame_context_free(frames);
}

void websocket_put_close(struct buf *out, unsigned code, struct str reason)
{
    if (code == CLOSE_WITHOUT_CODE)
        return;
    buf_putc(out, (char)(code >> 8));
    buf_putc(out, (char)code);
    buf_put(out, reason);
}

/* Never past the frame's end, so that wslay holds nothing when the connection rests. */
static ssize_t feed(uint8_t *bytes, size_t size, int flags, void *context)
{
    struct websocket_reader *reader = context;
    struct str input = stream_peek(reader->stream);
    size_t len = MIN(MIN(size, input.len), MAX(reader->left, 1));

    (void)flags;
    memcpy(bytes, input.ptr, len);
    stream_take(reader->stream, len);
    reader->in_frame |= len > 0;
    return (ssize_t)len;
}

struct websocket_reader *websocket_reader_new(struct stream *stream)
{
    struct websocket_reader *reader = xmalloc(sizeof *reader);

    *reader = (struct websocket_reader){.stream = stream};
    if (wslay_frame_context_init(
            &reader->frames, &(struct wslay_frame_callbacks){.recv_callback = feed}, reader) != 0)
        abort();
    return reader;
}

void websocket_reader_free(struct websocket_reader *reader)
{
    wslay_frame_context_free(reader->frames);
    buf_free(&reader->control);
    free(reader);
}

static enum websocket_result await_input(struct websocket_reader *reader, int64_t deadline)
{
    struct stream *stream = reader->stream;
    int64_t now = clock_steady();

    if (now >= deadline)
        return WEBSOCKET_LOST;
    if (reader->in_frame || reader->opcode) {
        if (stream->patience != NEVER)
            deadline = MIN(deadline, now + stream->patience);
        return stream_fill_until(stream, deadline) > 0 ? WEBSOCKET_READ : WEBSOCKET_LOST;
    }
    if (stream_has_input(stream) && stream_fill_until(stream, now) > 0)
        return WEBSOCKET_READ;
    return stream->finished || stream->broken ? WEBSOCKET_LOST : WEBSOCKET_QUIET;
}

/* The checks that wslay leaves to its user. */
static bool begin_frame(struct websocket_reader *reader, const struct wslay_frame_iocb *frame)
{
    if (frame->rsv || !frame->mask)
        return false;
    reader->left = frame->payload_length;
    if (wslay_is_ctrl_frame(frame->opcode)) {
        buf_truncate(&reader->control, 0);
        return frame->opcode <= OPCODE_PONG && frame->fin && reader->left <= MAX_CONTROL_BYTES;
    }
    if (frame->opcode > OPCODE_BINARY || !frame->opcode == !reader->opcode)
        return false;
    if (frame->opcode) {
        reader->opcode = frame->opcode;
        reader->announced = 0;
    }
    reader->announced += frame->payload_length;
    return true;
}

static bool read_close(struct websocket_input *input)
{
    const unsigned char *bytes = (const unsigned char *)input->payload.ptr;

    input->code = CLOSE_WITHOUT_CODE;
    if (input->payload.len < 2)
        return input->payload.len == 0;

    unsigned code = input->code = (unsigned)bytes[0] << 8 | bytes[1];
    input->payload = (struct str){input->payload.ptr + 2, input->payload.len - 2};
    return utf8_valid_length(input->payload) == input->payload.len &&
           ((code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
            (code >= 3000 && code <= 4999));
}

static enum websocket_result read_piece(struct websocket_reader *reader,
                                        struct wslay_frame_iocb *frame, int64_t deadline)
{
    ssize_t got;

    while ((got = wslay_frame_recv(reader->frames, frame)) == WSLAY_ERR_WANT_READ) {
        enum websocket_result result =
            stream_peek(reader->stream).len ? WEBSOCKET_READ : await_input(reader, deadline);

        if (result != WEBSOCKET_READ)
            return result;
    }
    if (got < 0 || (!reader->left && !begin_frame(reader, frame)))
        return WEBSOCKET_MALFORMED;
    reader->left -= frame->data_length;
    reader->in_frame = reader->left > 0;
    return WEBSOCKET_READ;
}

enum websocket_result websocket_read(struct websocket_reader *reader, struct websocket_input *out,
                                     int64_t deadline)
{
    struct wslay_frame_iocb frame;

    do {
        enum websocket_result result = read_piece(reader, &frame, deadline);

        if (result != WEBSOCKET_READ)
            return result;

        struct str piece = {(const char *)frame.data, frame.data_length};
        if (!wslay_is_ctrl_frame(frame.opcode)) {
            *out = (struct websocket_input){reader->opcode, piece, .announced = reader->announced,
                                            .is_last = frame.fin && !reader->in_frame};
            reader->opcode = out->is_last ? 0 : reader->opcode;
            return WEBSOCKET_READ;
        }
        buf_put(&reader->control, piece);
    } while (reader->in_frame);

    *out = (struct websocket_input){frame.opcode, .payload = buf_str(&reader->control)};
    return frame.opcode != OPCODE_CLOSE || read_close(out) ? WEBSOCKET_READ : WEBSOCKET_MALFORMED;
}
