/* From a socket to its Actor. While the Worker has no Deployment, a callback waits for one. */
#include "apps/actors/parts.h"

struct callback {
    struct actor *actor;
    const char *kind;
    json_t *arguments;
    struct str payload;
    enum ending ending;
};

static struct waiters for_change;
static _Atomic int under_way;

static void wake_waiters(void *unused)
{
    (void)unused;
    waiters_wake_all(&for_change);
}

void actors_hear(int64_t form)
{
    (void)form;
    if (under_way > 0)
        loop_post(wake_waiters, NULL);
}

/* A fiber of its own, since retiring a Version cancels it, and the socket outlives that. */
static void deliver(void *argument)
{
    struct callback *callback = argument;

    callback->ending = NOT_AVAILABLE;
    if (!actor_take_turn(callback->actor))
        return;
    callback->ending = event_deliver(callback->actor, callback->kind,
                                     json_incref(callback->arguments), callback->payload);
    actor_end_turn(callback->actor);
}

bool socket_call_back(struct socket *socket, const char *kind, json_t *arguments,
                      struct str payload)
{
    struct callback callback = {socket->actor, kind, arguments, payload, NOT_DEPLOYED};

    json_object_set_new(arguments, "socket", json_string(socket->id));
    under_way++;
    while (callback.ending == NOT_DEPLOYED && !socket->actor->halted && !fiber_is_cancelled()) {
        uint64_t epoch = catalog_epoch();

        fiber_join(fiber_fork(deliver, &callback));
        if (callback.ending == NOT_DEPLOYED && epoch == catalog_epoch())
            waiters_wait(&for_change, NEVER);
    }
    under_way--;
    json_decref(arguments);
    return callback.ending == ENDED_WELL;
}
