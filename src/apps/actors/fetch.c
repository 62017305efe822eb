/* A stub's fetch(): the method `fetch`, with the headers and body of the caller's request. */
#include "apps/actors/parts.h"
#include "apps/routing.h"

enum {
    MAX_WAITING = 1000,
    ATTACH_MILLISECONDS = 5000, /* from `claim` to `attach`, which come one after the other */
    /* A short body comes right behind its head, and a caller can take a whole one as it is. */
    SHORT_BYTES = 32768,
    SHORT_MILLISECONDS = 10
};

static void refuse(struct visit *visit, enum ending ending)
{
    visit_refuse(visit, ending == ENDED_LATE ? 504 : 500, NULL);
}

static bool is_body_at_hand(const struct incoming *response)
{
    struct stream *stream = response->stream;

    if (response->ended || response->length == UNKNOWN_LENGTH)
        return response->ended;
    if (response->length <= SHORT_BYTES && stream_peek(stream).len < (size_t)response->length)
        stream_fill_until(stream, clock_steady() + SHORT_MILLISECONDS);
    return stream_peek(stream).len >= (size_t)response->length;
}

/* The caller gets the socket's ID, and a body that has no end: see hold_reservation(). */
static struct socket *pass_reservation(struct event *event, struct relay *relay, struct str id)
{
    if (!event->reserved || !str_equal(id, str_of(event->reserved->id)) || !relay->response.ended) {
        visit_refuse(relay->visit, 502, "the Actor's response is not this event's reservation");
        return NULL;
    }

    struct outgoing *response = visit_respond(relay->visit, 200);
    copy_headers(response, &relay->response);
    outgoing_header(response, STR(SOCKET_HEADER), id);
    outgoing_end_head(response, UNKNOWN_LENGTH);
    return TAKE(event->reserved);
}

static void await_attachment(struct socket *socket, int64_t deadline)
{
    if (socket->stream || socket->actor->halted)
        return;
    socket->reader = fiber_self();
    while (!socket->stream && !socket->actor->halted && fiber_park(deadline))
        ;
    if (!socket->stream)
        socket->reader = NULL;
}

/* The caller keeps that body until the client's request has been answered, or is gone. */
static void hold_reservation(struct visit *visit, struct socket *socket)
{
    if (outgoing_write(&visit->response, STR(".")) == 0)
        await_attachment(socket, NEVER);
    if (socket->headers) {
        bool was_shielded = fiber_shield(true);

        await_attachment(socket, clock_steady() + ATTACH_MILLISECONDS);
        fiber_shield(was_shielded);
    }
    socket_release(socket);
}

/* Returns the reservation, if that was the response. */
static struct socket *run_event(struct binding_call *call, struct event *event, struct url *url)
{
    struct visit *visit = call->visit;
    struct socket *reserved = NULL;
    AUTO_BUF target = {0};
    struct relay relay;

    event->ticket = json_get_text(call->arguments, "ticket");
    event->protocols = json_str(json_object_get(call->arguments, "protocols"));
    event_write_target(&target, event, "fetch",
                       json_pack("{sO sb}", "url", json_object_get(call->arguments, "url"),
                                 "upgrade", event->ticket != NULL));
    relay_begin(&relay, visit, event->invocation.stream, buf_str(&target));
    if (!incoming_header(&visit->request, "Host").ptr)
        outgoing_header(&relay.request, STR("Host"), url->authority);

    if (relay_await(&relay) < 0) {
        refuse(visit, event_failure(event));
    } else if (incoming_header(&relay.response, SOCKET_HEADER).ptr) {
        reserved = pass_reservation(event, &relay, incoming_header(&relay.response, SOCKET_HEADER));
    } else {
        if (!is_body_at_hand(&relay.response))
            relay.added = (struct header){STR(STREAMED_HEADER), STR("1")};
        relay_respond(&relay);
    }

    bool finished = relay.response.ended && relay.response.status != 101;
    actor_metrics.failures += !finished || relay.response.status >= 500;
    event_end(event, finished, relay_end(&relay));
    if (event->reserved)
        socket_release(event->reserved);
    return reserved;
}

static bool is_printable(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] <= ' ' || text.ptr[i] > '~')
            return false;
    return true;
}

void actor_fetch(struct binding_call *call)
{
    CLEANUP(actor_release_pointer) struct actor *actor = actor_of_call(call);
    struct socket *reserved = NULL;
    struct event event;
    struct url url;

    call->visit->request.upgrade = false;
    if (!actor || !url_split(&url, str_of(json_get_text(call->arguments, "url") ?: "")) ||
        !is_printable(url.authority) || actor->waiting >= MAX_WAITING || !actor_take_turn(actor)) {
        call_refuse_delivery(call);
        return;
    }

    enum ending ending = event_begin(&event, actor);
    if (ending == ENDED_WELL)
        reserved = run_event(call, &event, &url);
    else if (ending == ENDED_LATE)
        refuse(call->visit, ending);
    else
        call_refuse_delivery(call);
    actor_end_turn(actor);
    if (reserved)
        hold_reservation(call->visit, reserved);
}
