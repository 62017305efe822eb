/* Reading a message (RFC 9112). Whatever it leaves to a recipient's leniency is refused. */
#include "net/message.h"

#include <strings.h>
#include <sys/param.h>

enum framing {
    BY_LENGTH,
    UNTIL_CLOSE,
    CHUNK_SIZE,
    CHUNK_DATA,
    CHUNK_END,
    TRAILERS
};

enum {
    MAX_CHUNK_LINE_BYTES = 4096,
    MAX_DRAINED_BYTES = 64 << 20,
    MAX_CHUNK_DIGITS = 15,
    CLOSED = -1,
    MALFORMED = 400,
    TOO_SLOW = 408,
    TOO_LARGE = 431
};

bool is_same_word(struct str a, struct str b)
{
    return a.len == b.len && (a.len == 0 || strncasecmp(a.ptr, b.ptr, a.len) == 0);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static struct str trimmed(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return (struct str){start, (size_t)(end - start)};
}

bool has_token(struct str list, struct str token)
{
    while (list.len) {
        const char *comma = memchr(list.ptr, ',', list.len);
        size_t len = comma ? (size_t)(comma - list.ptr) : list.len, used = len + (comma != NULL);

        if (is_same_word(trimmed(list.ptr, list.ptr + len), token))
            return true;
        list = (struct str){list.ptr + used, list.len - used};
    }
    return false;
}

static char *skip_token(char *at)
{
    while ((*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') || *at == '-' ||
           (*at >= '0' && *at <= '9') || (*at && strchr("!#$%&'*+.^_`|~", *at)))
        at++;
    return at;
}

/* The CR that ends a line of text, or NULL if a control character comes first. */
static char *end_of_line(char *at)
{
    while (((unsigned char)*at >= ' ' && *at != 0x7f) || *at == '\t')
        at++;
    return at[0] == '\r' && at[1] == '\n' ? at : NULL;
}

/* Waits until the buffer has `ending`, and sets the length through it. */
static int await_ending(struct stream *stream, struct str ending, size_t max, size_t *len)
{
    for (int64_t searched = 0, began = 0;;) {
        struct str text = stream_peek(stream);
        size_t unsearched = MIN(text.len, max) - (size_t)searched;
        const char *end = memmem(text.ptr + searched, unsearched, ending.ptr, ending.len);

        if (end) {
            *len = (size_t)(end - text.ptr) + ending.len;
            return 0;
        }
        if (memmem(text.ptr + searched, unsearched, "\n\n", 2))
            return MALFORMED;
        if (text.len >= max)
            return TOO_LARGE;
        /* A trickle would satisfy the patience of each single wait. */
        if (text.len && !began)
            began = clock_steady();
        else if (began && clock_steady() - began > stream->patience)
            return TOO_SLOW;
        searched = MAX((int64_t)text.len - (int64_t)ending.len, 0);
        if (stream_fill(stream) <= 0)
            return CLOSED;
    }
}

static int parse_headers(struct incoming *message, char *at)
{
    for (struct header *header = message->headers; at[0] != '\r' || at[1] != '\n'; header++) {
        char *colon = skip_token(at), *end = end_of_line(colon);

        if (message->header_count == MAX_HEADERS)
            return TOO_LARGE;
        if (colon == at || *colon != ':' || !end)
            return MALFORMED;
        *header = (struct header){{at, (size_t)(colon - at)}, trimmed(colon + 1, end)};
        *colon = colon[header->value.ptr + header->value.len - colon] = '\0';
        message->header_count++;
        at = end + 2;
    }
    return 0;
}

/* Copies the head behind its array of headers, and finds its first line and the rest. */
static int read_head(struct incoming *message, struct stream *stream, char **line, char **rest)
{
    size_t len = 0, lines = 0;

    *message = (struct incoming){stream, .length = NO_BODY};
    int result = await_ending(stream, STR("\r\n\r\n"), MAX_HEAD_BYTES, &len);
    if (result)
        return result;

    const char *head = stream_peek(stream).ptr;
    for (const char *at = head; (at = memchr(at, '\n', len - (size_t)(at - head))); at++) {
        /* Before any other fault, as await_ending() would find it in a head that came in parts. */
        if (at == head || at[-1] != '\r')
            return MALFORMED;
        lines += lines < MAX_HEADERS;
    }
    message->headers = xmalloc(lines * sizeof(struct header) + len + 1);
    message->head_bytes = len;
    *line = memcpy(message->headers + lines, head, len);
    (*line)[len] = '\0';
    stream_take(stream, len);

    if (after_prefix(*line, "\r\n")) /* which some clients send after a body */
        *line += 2;
    char *end = end_of_line(*line);
    if (!end || end == *line)
        return MALFORMED;
    *end = '\0';
    *rest = end + 2;
    return 0;
}

static int note_header(struct incoming *message, const struct header *header, bool *upgrading)
{
    bool framed = message->length != NO_BODY;

    if (is_same_word(header->name, STR("Content-Length")))
        return framed || !str_to_uint(header->value, INT64_MAX, &message->length) ? MALFORMED : 0;
    if (is_same_word(header->name, STR("Transfer-Encoding"))) {
        message->length = UNKNOWN_LENGTH;
        message->framing = CHUNK_SIZE;
        return framed || message->is_old || !is_same_word(header->value, STR("chunked")) ? MALFORMED
                                                                                         : 0;
    }
    if (is_same_word(header->name, STR("Connection"))) {
        message->persistent &= !has_token(header->value, STR("close"));
        *upgrading |= has_token(header->value, STR("upgrade"));
    } else if (is_same_word(header->name, STR("Expect"))) {
        message->expects = !message->is_old && is_same_word(header->value, STR("100-continue"));
    }
    return 0;
}

static int read_fields(struct incoming *message, struct str version, char *fields)
{
    int result = parse_headers(message, fields);
    bool upgrading = false;

    if (result)
        return result;
    message->is_old = str_equal(version, STR("HTTP/1.0"));
    message->persistent = !message->is_old;
    if (!message->is_old && !str_equal(version, STR("HTTP/1.1")))
        return MALFORMED;
    for (size_t i = 0; i < message->header_count; i++)
        if (note_header(message, &message->headers[i], &upgrading))
            return MALFORMED;
    message->left = MAX(message->length, 0);
    message->ended = message->framing == BY_LENGTH && message->left == 0;
    message->upgrade = upgrading && message->ended &&
                       is_same_word(incoming_header(message, "Upgrade"), STR("websocket"));
    return 0;
}

int incoming_read_request(struct incoming *out, struct stream *stream)
{
    char *line = NULL, *fields = NULL;
    int result = read_head(out, stream, &line, &fields);

    if (result)
        return result;
    char *target = skip_token(line), *version;
    if (target == line || *target != ' ')
        return MALFORMED;
    *target++ = '\0';
    version = target + strcspn(target, " \t");
    if (version == target || *version != ' ')
        return MALFORMED;
    *version++ = '\0';
    out->method = line;
    out->target = str_of(target);
    return read_fields(out, str_of(version), fields);
}

static int read_one_response(struct incoming *out, struct stream *stream)
{
    const size_t code_at = strlen("HTTP/1.1 "), code_len = 3;
    char *line = NULL, *fields = NULL;
    int64_t status;

    if (read_head(out, stream, &line, &fields) ||
        strnlen(line, code_at + code_len) < code_at + code_len ||
        !str_to_uint((struct str){line + code_at, code_len}, 999, &status) || status < 100 ||
        line[code_at - 1] != ' ' || (line[code_at + code_len] && line[code_at + code_len] != ' '))
        return -1;
    out->status = (unsigned)status;
    return read_fields(out, (struct str){line, code_at - 1}, fields) ? -1 : 0;
}

int incoming_read_response(struct incoming *out, struct stream *stream, const char *method)
{
    int result;

    while ((result = read_one_response(out, stream)) == 0 && out->status < 200 &&
           out->status != 101)
        incoming_free(out);
    if (result < 0) {
        incoming_free(out);
        return -1;
    }
    if (out->status == 101 || out->status == 204 || out->status == 304) {
        out->length = NO_BODY;
        out->ended = true;
    } else if (streq(method, "HEAD")) {
        out->ended = true;
    } else if (out->length == NO_BODY) {
        out->length = UNKNOWN_LENGTH;
        out->framing = UNTIL_CLOSE;
        out->ended = out->persistent = out->upgrade = false;
    }
    return 0;
}

void incoming_free(struct incoming *message)
{
    free(message->headers);
    *message = (struct incoming){0};
}

struct str incoming_header(const struct incoming *message, const char *name)
{
    struct str wanted = str_of(name);

    for (size_t i = 0; i < message->header_count; i++)
        if (is_same_word(message->headers[i].name, wanted))
            return message->headers[i].value;
    return (struct str){0};
}

static bool parse_chunk_size(struct str line, int64_t *size)
{
    size_t digits = strspn(line.ptr, "0123456789abcdefABCDEF");

    if (digits == 0 || digits > MAX_CHUNK_DIGITS || (digits < line.len && line.ptr[digits] != ';'))
        return false;
    *size = strtoll(line.ptr, NULL, 16);
    return true;
}

/* Takes one line of the chunked coding. Trailers are dropped. */
static int read_chunk_line(struct incoming *message)
{
    size_t len;

    if (await_ending(message->stream, STR("\r\n"), MAX_CHUNK_LINE_BYTES, &len))
        return -1;
    struct str line = {stream_peek(message->stream).ptr, len - 2};
    if (end_of_line((char *)line.ptr) != line.ptr + line.len)
        return -1;

    if (message->framing == CHUNK_SIZE) {
        if (!parse_chunk_size(line, &message->left))
            return -1;
        message->framing = message->left ? CHUNK_DATA : TRAILERS;
    } else if (message->framing == CHUNK_END) {
        if (line.len)
            return -1;
        message->framing = CHUNK_SIZE;
    } else if (++message->left > MAX_HEADERS) {
        return -1;
    } else {
        message->ended = line.len == 0;
    }
    stream_take(message->stream, len);
    return 0;
}

int incoming_next(struct incoming *message, struct str *piece)
{
    struct stream *stream = message->stream;

    *piece = STR("");
    while (!message->ended && message->framing >= CHUNK_SIZE && message->framing != CHUNK_DATA)
        if (read_chunk_line(message) < 0)
            return -1;
    if (message->ended)
        return 0;

    int filled = stream_peek(stream).len ? 1 : stream_fill(stream);
    if (filled <= 0) {
        message->ended = filled == 0 && message->framing == UNTIL_CLOSE;
        return message->ended ? 0 : -1;
    }
    *piece = stream_peek(stream);
    if (message->framing != UNTIL_CLOSE) {
        piece->len = MIN(piece->len, (size_t)message->left);
        message->left -= (int64_t)piece->len;
        message->ended = !message->left && message->framing == BY_LENGTH;
        if (!message->left && message->framing == CHUNK_DATA)
            message->framing = CHUNK_END;
    }
    stream_take(stream, piece->len);
    return 1;
}

int incoming_collect(struct incoming *message, struct buf *out, size_t max)
{
    struct str piece;
    int result;

    if (!message->ended && message->framing == BY_LENGTH && (size_t)message->left > max)
        return 1;
    while ((result = incoming_next(message, &piece)) > 0) {
        if (piece.len > max)
            return 1;
        max -= piece.len;
        buf_put(out, piece);
    }
    return result;
}

void incoming_drain(struct incoming *message, int64_t milliseconds)
{
    int64_t deadline = clock_steady() + milliseconds, patience = message->stream->patience;
    struct str piece;

    message->stream->patience = milliseconds;
    for (size_t dropped = 0; dropped < MAX_DRAINED_BYTES && incoming_next(message, &piece) > 0 &&
                             clock_steady() <= deadline;)
        dropped += piece.len;
    message->stream->patience = patience;
}
