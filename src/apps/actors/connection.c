/*
 * A socket's connection. Its reader and its writer are fibers only while they have work.
 *
 * 1. The reader waits for each message's callback, so a client cannot get ahead of its Actor.
 * 2. Once a Close frame is queued, nothing follows it, and messages that arrive are dropped.
 * 3. Only the reader ends a connection. Then comes the one terminal callback.
 */
#include "apps/actors/parts.h"

enum {
    CLOSE_MILLISECONDS = 5000, /* for the client's answer to a Close frame */
    HALT_MILLISECONDS = 1000,
    MAX_QUEUE_BYTES = MAX_MESSAGE_BYTES + MAX_FRAME_HEAD_BYTES,
};

struct socket *socket_new(struct actor *actor)
{
    struct socket *socket = xmalloc(sizeof *socket);
    AUTO_POOL pool = {0};

    *socket = (struct socket){xstrdup(id_new(&pool, 's')), actor, .references = 1};
    index_add(&actor->sockets, socket);
    actor->users++;
    actor->socket_count++;
    actor_metrics.sockets++;
    return socket;
}

void socket_release(struct socket *socket)
{
    if (--socket->references > 0)
        return;
    index_remove(&socket->actor->sockets, socket);
    socket->actor->socket_count--;
    actor_release(socket->actor);
    actor_metrics.sockets--;
    actor_metrics.socket_bytes -= (int64_t)socket->queue.len;
    buf_free(&socket->queue);
    json_decref(socket->reason);
    free(socket->attachment);
    free(socket->ticket);
    free(socket->protocol);
    free(socket->headers);
    free((char *)socket->id);
    free(socket);
}

static void write_queue(void *argument)
{
    struct socket *socket = argument;
    struct stream *stream = socket->stream;

    while (socket->queue.len) {
        AUTO_BUF frames = socket->queue;

        socket->queue = (struct buf){0};
        socket->sending = frames.len;
        if (stream_send(stream, buf_str(&frames)) < 0)
            shutdown(stream->io.fd, SHUT_RDWR); /* which the reader sees */
        actor_metrics.socket_bytes -= (int64_t)frames.len;
        socket->sending = 0;
    }
    stream_trim(stream);
    socket->writer = NULL;
    if (socket->ended)
        fiber_wake(socket->reader);
}

static void start_writer(struct socket *socket)
{
    if (socket->stream && socket->queue.len && !socket->writer)
        socket->writer = fiber_start(write_queue, socket);
}

static void enqueue(struct socket *socket, enum opcode opcode, struct str payload)
{
    size_t before = socket->queue.len;

    websocket_write(&socket->queue, opcode, payload);
    actor_metrics.socket_bytes += (int64_t)(socket->queue.len - before);
    start_writer(socket);
}

static bool has_node_room(size_t bytes)
{
    return actor_metrics.socket_bytes + (int64_t)bytes <= apps_number("/actors/socketMiB") << 20;
}

bool socket_send(struct socket *socket, enum opcode opcode, struct str payload)
{
    size_t bytes = payload.len + MAX_FRAME_HEAD_BYTES;

    if (socket->sending + socket->queue.len + bytes > MAX_QUEUE_BYTES || !has_node_room(bytes))
        return false;
    enqueue(socket, opcode, payload);
    return true;
}

void socket_close(struct socket *socket, unsigned code, struct str reason)
{
    AUTO_BUF payload = {0};

    if (socket->close_by || socket->ended)
        return;
    socket->close_by = clock_steady() + CLOSE_MILLISECONDS;
    socket->code = code;
    socket->reason = json_stringn(reason.ptr, reason.len);
    websocket_put_close(&payload, code, reason);
    enqueue(socket, OPCODE_CLOSE, buf_str(&payload));
    if (socket->stream)
        pollable_rouse(&socket->stream->io);
}

void socket_halt(struct socket *socket, unsigned code)
{
    socket_close(socket, code, STR(""));
    fiber_cancel(socket->reader);
    if (socket_is_listed(socket))
        pollable_rouse(&socket->stream->io);
}

/* Closing with input unread would reset the connection, and could lose the Close frame. */
static void disconnect(struct socket *socket, bool expects_input)
{
    struct stream *stream = socket->stream;
    int64_t deadline =
        clock_steady() + (socket->actor->halted ? HALT_MILLISECONDS : CLOSE_MILLISECONDS);
    bool was_shielded = fiber_shield(true);

    socket->ended = true;
    while (socket->writer && fiber_park(deadline))
        ;
    fiber_cancel(socket->writer);
    while (socket->writer)
        fiber_park(NEVER);
    if (expects_input && !stream->broken && shutdown(stream->io.fd, SHUT_WR) == 0)
        while (clock_steady() < deadline && stream_fill_until(stream, deadline) > 0)
            stream_take(stream, stream_peek(stream).len);
    stream_free(stream);
    fiber_shield(was_shielded);
}

static void end(struct socket *socket, bool was_clean, bool expects_input)
{
    disconnect(socket, expects_input);
    if (socket->close_by)
        socket_call_back(socket, "socketClose",
                         json_pack("{s{si sO sb}}", "event", "code", socket->code, "reason",
                                   socket->reason, "wasClean", was_clean),
                         STR(""));
    else
        socket_call_back(socket, "socketError",
                         json_pack("{s{ss}}", "event", "code", "transport_error"), STR(""));
    socket_release(socket);
}

/* The callback gets the client's own code and reason. */
static void take_close(struct socket *socket, const struct websocket_input *input)
{
    socket_close(socket, input->code, STR(""));
    socket->code = input->code;
    json_decref(socket->reason);
    socket->reason = json_stringn(input->payload.ptr, input->payload.len);
}

/* Collects a message's pieces, and delivers it with the last. */
static void take_piece(struct socket *socket, struct buf *message,
                       const struct websocket_input *input)
{
    bool is_text = input->opcode == OPCODE_TEXT;

    if (input->announced > MAX_MESSAGE_BYTES)
        socket_close(socket, CLOSE_TOO_BIG, STR(""));
    else if (!has_node_room(input->payload.len))
        socket_close(socket, CLOSE_TRY_LATER, STR(""));
    if (socket->close_by)
        return;
    buf_put(message, input->payload);
    actor_metrics.socket_bytes += (int64_t)input->payload.len;
    if (!input->is_last)
        return;
    if (is_text && !is_utf8(buf_str(message)))
        socket_close(socket, CLOSE_BAD_TEXT, STR(""));
    else if (!socket_call_back(socket, "socketMessage", json_pack("{sb}", "text", is_text),
                               buf_str(message)))
        socket_close(socket, CLOSE_INTERNAL_ERROR, STR(""));
    actor_metrics.socket_bytes -= (int64_t)message->len;
    buf_free(message);
}

static enum websocket_result read_input(struct socket *socket)
{
    struct websocket_reader *reader = websocket_reader_new(socket->stream);
    enum websocket_result result;
    struct websocket_input input;
    AUTO_BUF message = {0};

    while ((result = websocket_read(reader, &input, socket->close_by ?: NEVER)) == WEBSOCKET_READ) {
        if (input.opcode == OPCODE_CLOSE) {
            take_close(socket, &input);
            break;
        }
        if (input.opcode == OPCODE_TEXT || input.opcode == OPCODE_BINARY)
            take_piece(socket, &message, &input);
        else if (input.opcode == OPCODE_PING && !socket->close_by)
            socket_send(socket, OPCODE_PONG, input.payload);
    }
    actor_metrics.socket_bytes -= (int64_t)message.len;
    websocket_reader_free(reader);
    return result;
}

static void serve(void *argument)
{
    struct socket *socket = argument;

    socket->reader = fiber_self();
    enum websocket_result result = socket->actor->halted ? WEBSOCKET_LOST : read_input(socket);

    if (result == WEBSOCKET_QUIET && !socket->actor->halted && !fiber_is_cancelled()) {
        socket->reader = NULL;
        stream_trim(socket->stream);
        pollable_rest(&socket->stream->io, socket->close_by ?: NEVER, serve, socket);
        return;
    }
    if (result == WEBSOCKET_MALFORMED)
        socket_close(socket, CLOSE_PROTOCOL_ERROR, STR(""));
    end(socket, result == WEBSOCKET_READ, result == WEBSOCKET_MALFORMED || socket->actor->halted);
}

void socket_attach(struct socket *socket, struct stream *stream)
{
    fiber_wake(TAKE(socket->reader));
    free(TAKE(socket->headers));
    socket->stream = stream;
    socket->references++;
    start_writer(socket);
    fiber_start(serve, socket);
}
