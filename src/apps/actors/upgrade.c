/*
 * From a client's handshake to an Actor's socket.
 *
 * 1. The gateway's node gives the Worker a ticket, which a stub passes on. No service call has one.
 * 2. accept() reserves a socket under that ticket. The Actor and then the Worker return its ID.
 * 3. The gateway's node calls `claim` with the ticket as it knows it. So a reservation can only
 *    ever become the connection that it was made for.
 * 4. Once the Worker's invocation has ended, it calls `attach` on the client's own connection.
 */
#include "apps/actors/parts.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#define PROTOCOL "Sec-WebSocket-Protocol"
#define ACCEPT "Sec-WebSocket-Accept"

enum {
    KEEPALIVE_SECONDS = 120, /* so that a client which has vanished does not keep its socket */
    MAX_ANSWER_BYTES = 4096
};

void upgrade_offer(struct upgrade *out, struct relay *relay)
{
    *out = (struct upgrade){0};
    if (!websocket_is_handshake(&relay->visit->request))
        return;
    make_secret(out->ticket);
    outgoing_header(&relay->request, STR(TICKET_HEADER), str_of(out->ticket));
}

static const char *bound_namespace(const struct version *version, const char *uid)
{
    for (size_t i = 0; uid && i < version->binding_count; i++)
        if (version->bindings[i].kind == &actor_kind && streq(version->bindings[i].uid, uid))
            return version->bindings[i].uid;
    return NULL;
}

/* Those that only the Host sets, and has not shown. `claim` checks the protocol. */
static bool overrides_handshake(const struct incoming *response)
{
    return response->status == 101 || incoming_header(response, ACCEPT).ptr ||
           incoming_header(response, "Sec-WebSocket-Extensions").ptr;
}

static void refuse(struct visit *visit)
{
    visit_refuse(visit, 502, "the Worker's response is not this request's WebSocket reservation");
}

/* The payload is the response's headers, as lines of a head. If it fails, the client is told. */
static bool call_claim(const char *namespace, json_t *arguments, struct relay *relay)
{
    const struct incoming *response = &relay->response;
    struct str protocol = incoming_header(response, PROTOCOL);
    struct stream scratch = {0};

    copy_headers(&(struct outgoing){.stream = &scratch}, response);
    json_object_set_new(arguments, "protocol",
                        protocol.ptr ? json_stringn(protocol.ptr, protocol.len) ?: json_string("")
                                     : json_null());

    struct local_call call = {
        &actor_kind,
        namespace,
        "claim",
        arguments,
        buf_str(&scratch.out),
        .max_bytes = MAX_ANSWER_BYTES,
    };
    call_locally(&call);
    if (call.failed && streq(json_get_text(call.result, "name") ?: "", "backend_unavailable"))
        visit_refuse(relay->visit, 503, NULL);
    else if (call.failed)
        refuse(relay->visit);
    json_decref(call.result);
    buf_free(&call.bytes);
    buf_free(&scratch.out);
    return !call.failed;
}

bool upgrade_claim(struct upgrade *upgrade, struct relay *relay, const struct version *version)
{
    const struct incoming *response = &relay->response;
    struct str said = incoming_header(response, SOCKET_HEADER);
    struct error error;

    if (!said.ptr && response->status != 101)
        return false;

    json_auto_t *arguments = said.ptr ? json_parse(said, 0, &error) : NULL;
    const char *namespace = bound_namespace(version, json_get_text(arguments, "namespace"));
    json_object_set_new(arguments, "ticket", json_string(upgrade->ticket));
    if (!*upgrade->ticket || !namespace || overrides_handshake(response)) {
        refuse(relay->visit);
    } else if (call_claim(namespace, arguments, relay)) {
        upgrade->namespace = namespace;
        upgrade->arguments = TAKE(arguments);
    }
    return true;
}

void upgrade_complete(struct upgrade *upgrade, struct visit *visit)
{
    if (!upgrade->arguments)
        return;

    int fd = visit->request.stream->io.fd;
    struct str original = visit->request.target;
    AUTO_BUF target = {0};

    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    method_write_target(&target, "attach", upgrade->arguments);
    json_decref(TAKE(upgrade->arguments));
    visit->request.target = buf_str(&target);
    binding_run(&(struct binding_call){visit, .uid = upgrade->namespace}, &actor_kind);
    visit->request.target = original;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? streq(a, b) : a == b;
}

static struct socket *reservation_of_call(const struct binding_call *call)
{
    CLEANUP(actor_release_pointer) struct actor *actor = actor_of_call(call);
    const char *id = json_get_text(call->arguments, "socket");
    struct socket *socket = actor && id && !actor->halted ? index_find(&actor->sockets, id) : NULL;

    return socket && socket->ticket &&
                   is_same_text(socket->ticket, json_get_text(call->arguments, "ticket")) &&
                   is_same_text(socket->protocol, json_get_text(call->arguments, "protocol"))
               ? socket
               : NULL;
}

void actor_claim(struct binding_call *call)
{
    AUTO_BUF headers = {0};
    int result = incoming_collect(&call->visit->request, &headers, MAX_HEAD_BYTES);
    struct socket *socket = reservation_of_call(call);

    if (result != 0 || !socket || socket->headers) {
        call_fail(call, "invalid_upgrade", "there is no such reservation");
        return;
    }
    socket->headers = xstrdup(buf_str(&headers).ptr);
    call_answer(call, NULL);
}

static int switch_protocols(struct visit *visit, const char *headers)
{
    struct outgoing *response = visit_respond(visit, 101);
    AUTO_BUF accept = {0};

    websocket_put_accept(&accept, &visit->request);
    response->needs_date = false;
    outgoing_header(response, STR("Connection"), STR("Upgrade"));
    outgoing_header(response, STR("Upgrade"), STR("websocket"));
    outgoing_header(response, STR(ACCEPT), buf_str(&accept));
    buf_puts(&response->stream->out, headers);
    outgoing_end_head(response, NO_BODY);
    return outgoing_finish(response, STR(""));
}

void actor_attach(struct binding_call *call)
{
    struct socket *socket = reservation_of_call(call);

    if (!socket || !socket->headers) {
        refuse(call->visit);
        return;
    }
    free(TAKE(socket->ticket));
    socket->references++;
    if (switch_protocols(call->visit, socket->headers) == 0)
        socket_attach(socket, visit_take_stream(call->visit));
    socket_release(socket);
}
