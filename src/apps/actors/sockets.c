/* `context.sockets`, and the methods of a socket. */
#include "apps/actors/parts.h"

enum {
    MAX_SOCKETS_PER_ACTOR = 10000,
    MAX_ATTACHMENT_BYTES = 16384,
    FIRST_OWN_CODE = 3000,
    LAST_OWN_CODE = 4999
};

static struct socket *find(const struct event *event, const json_t *id)
{
    return index_find(&event->actor->sockets, json_string_value(id) ?: "");
}

/* Fails the call if the socket that it names has ended, and that matters. */
static struct socket *socket_of_call(struct binding_call *call, const struct event *event,
                                     bool may_have_ended)
{
    struct socket *socket = find(event, json_object_get(call->arguments, "socket"));

    if (socket && (may_have_ended || !socket->ended))
        return socket;
    call_fail(call, "socket_closed", "the socket has ended");
    return NULL;
}

static int read_attachment(struct binding_call *call, struct buf *out)
{
    if (incoming_collect(&call->visit->request, out, MAX_ATTACHMENT_BYTES) == 0)
        return 0;
    call_fail(call, "attachment_too_large", "an attachment may have %d bytes",
              MAX_ATTACHMENT_BYTES);
    return -1;
}

static void keep_attachment(const struct binding_call *call, struct socket *socket,
                            struct str bytes)
{
    free(TAKE(socket->attachment));
    socket->attachment_len = bytes.len;
    if (streq(call->visit->request.method, "POST")) /* a GET has none, not an empty one */
        socket->attachment = memcpy(xmalloc(bytes.len + 1), bytes.ptr, bytes.len);
}

static const char *fault_of_accept(const struct event *event, const json_t *protocol)
{
    struct str name = json_str(protocol);

    if (!event->ticket)
        return "this event is not a client's own WebSocket request";
    if (event->reserved)
        return "this request has been accepted already";
    if (protocol && !(name.ptr && websocket_offers(event->protocols, name)))
        return "the protocol is not one that the client offered";
    return NULL;
}

void sockets_accept(struct binding_call *call, struct event *event)
{
    const json_t *protocol = json_object_get(call->arguments, "protocol");
    AUTO_BUF attachment = {0};

    if (read_attachment(call, &attachment) < 0)
        return;
    if (fault_of_accept(event, protocol)) {
        call_fail(call, "invalid_upgrade", "%s", fault_of_accept(event, protocol));
    } else if (event->actor->socket_count >= MAX_SOCKETS_PER_ACTOR) {
        call_fail(call, "transport_overloaded", "an Actor may have %d sockets",
                  MAX_SOCKETS_PER_ACTOR);
    } else if (actor_metrics.sockets >= apps_number("/actors/maxSockets")) {
        call_fail(call, "transport_overloaded", "the Host has no room (actors.maxSockets)");
    } else {
        struct socket *socket = event->reserved = socket_new(event->actor);

        socket->ticket = xstrdup(event->ticket);
        socket->protocol = protocol ? xstrdup(json_string_value(protocol)) : NULL;
        keep_attachment(call, socket, buf_str(&attachment));
        call_answer(call, json_string(socket->id));
    }
}

static void add_id(void *record, void *ids)
{
    const struct socket *socket = record;

    if (socket_is_listed(socket))
        json_array_append_new(ids, json_string(socket->id));
}

/* All of them, or only the one that is named. */
void sockets_list(struct binding_call *call, struct event *event)
{
    const json_t *id = json_object_get(call->arguments, "socket");
    json_t *ids = json_array();

    if (id)
        add_id(find(event, id), ids);
    else
        index_each(&event->actor->sockets, add_id, ids);
    call_answer(call, ids);
}

static const char *send_to(struct socket *socket, enum opcode opcode, struct str message)
{
    if (!socket || socket->ended || socket->close_by)
        return "socket_closed";
    return socket_send(socket, opcode, message) ? NULL : "transport_overloaded";
}

/* One message to several. The result has null or an error's name for each. */
void sockets_send(struct binding_call *call, struct event *event)
{
    bool is_text = json_is_true(json_object_get(call->arguments, "text"));
    AUTO_BUF message = {0};
    const json_t *id;
    size_t i;

    if (incoming_collect(&call->visit->request, &message, MAX_MESSAGE_BYTES) != 0) {
        call_fail(call, "message_too_large", "a message may have %d bytes", MAX_MESSAGE_BYTES);
        return;
    }
    if (is_text && !is_utf8(buf_str(&message))) {
        call_fail(call, "TypeError", "the text is not well-formed Unicode");
        return;
    }

    json_t *faults = json_array();
    json_array_foreach(json_object_get(call->arguments, "sockets"), i, id)
        json_array_append_new(
            faults, json_pack("s?", send_to(find(event, id), is_text ? OPCODE_TEXT : OPCODE_BINARY,
                                            buf_str(&message))));
    call_answer(call, faults);
}

void sockets_close(struct binding_call *call, struct event *event)
{
    struct socket *socket = socket_of_call(call, event, false);
    struct str reason = json_str(json_object_get(call->arguments, "reason"));
    int64_t code;

    if (!socket)
        return;
    if (!json_to_uint(json_object_get(call->arguments, "code"), &code) || !reason.ptr ||
        (code != CLOSE_NORMAL && (code < FIRST_OWN_CODE || code > LAST_OWN_CODE)) ||
        reason.len > MAX_REASON_BYTES) {
        call_fail(call, "invalid_close",
                  "the code must be 1000 or 3000 to 4999, and the reason at most %d bytes of UTF-8",
                  MAX_REASON_BYTES);
        return;
    }
    socket_close(socket, (unsigned)code, reason);
    call_answer(call, NULL);
}

void attachment_get(struct binding_call *call, struct event *event)
{
    const struct socket *socket = socket_of_call(call, event, true);
    AUTO_BUF copy = {0};

    if (socket && socket->attachment) {
        buf_add(&copy, socket->attachment, socket->attachment_len);
        outgoing_finish(call_answer_bytes(call, NULL, (int64_t)copy.len), buf_str(&copy));
    } else if (socket) {
        call_answer(call, NULL);
    }
}

void attachment_set(struct binding_call *call, struct event *event)
{
    AUTO_BUF attachment = {0};

    if (read_attachment(call, &attachment) < 0)
        return;

    struct socket *socket = socket_of_call(call, event, false);
    if (!socket)
        return;
    keep_attachment(call, socket, buf_str(&attachment));
    call_answer(call, NULL);
}
