/* Writing a message. */
#include "net/message.h"

#include <time.h>

void outgoing_request(struct outgoing *out, struct stream *stream, const char *method,
                      struct str target)
{
    *out = (struct outgoing){.stream = stream};
    buf_reserve(&stream->out, HEAD_ROOM_BYTES);
    buf_puts(&stream->out, method);
    buf_putc(&stream->out, ' ');
    buf_put(&stream->out, target);
    buf_put(&stream->out, STR(" HTTP/1.1\r\n"));
}

void outgoing_header(struct outgoing *message, struct str name, struct str value)
{
    struct buf *out = &message->stream->out;

    message->needs_date &= !is_same_word(name, STR("Date"));
    buf_put(out, name);
    buf_put(out, STR(": "));
    buf_put(out, value);
    buf_put(out, STR("\r\n"));
}

static struct str date_now(void)
{
    static _Thread_local char text[sizeof "Sat, 02 Jan 2027 03:04:05 GMT"];
    static _Thread_local time_t formatted;
    time_t now = time(NULL);
    struct tm parts;

    if (now != formatted)
        strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
    formatted = now;
    return (struct str){text, sizeof text - 1};
}

void outgoing_end_head(struct outgoing *message, int64_t length)
{
    struct buf *out = &message->stream->out;

    if (message->needs_date)
        outgoing_header(message, STR("Date"), date_now());
    if (message->closing && message->status != 101)
        outgoing_header(message, STR("Connection"), STR("close"));
    message->left = length == NO_BODY ? 0 : length;
    message->chunked = length == UNKNOWN_LENGTH && !message->is_old;
    if (message->chunked) {
        outgoing_header(message, STR("Transfer-Encoding"), STR("chunked"));
    } else if (length >= 0) {
        buf_put(out, STR("Content-Length: "));
        buf_put_int(out, length);
        buf_put(out, STR("\r\n"));
    }
    buf_put(out, STR("\r\n"));
}

static int send_piece(struct outgoing *message, struct str piece, bool is_last)
{
    struct stream *stream = message->stream;

    if (message->mute)
        return stream_flush(stream);
    if (message->chunked) {
        if (piece.len) {
            buf_printf(&stream->out, "%zx\r\n", piece.len);
            buf_put(&stream->out, piece);
            buf_put(&stream->out, STR("\r\n"));
        }
        return stream_send(stream, is_last ? STR("0\r\n\r\n") : STR(""));
    }
    if (message->left != UNKNOWN_LENGTH) {
        /* Other than the declared length would be taken for part of another message. */
        if (piece.len > (size_t)message->left || (is_last && piece.len < (size_t)message->left))
            return -1;
        message->left -= (int64_t)piece.len;
    }
    return stream_send(stream, piece);
}

int outgoing_write(struct outgoing *message, struct str piece)
{
    return send_piece(message, piece, false);
}

int outgoing_finish(struct outgoing *message, struct str piece)
{
    message->ended = send_piece(message, piece, true) == 0;
    return message->ended ? 0 : -1;
}
