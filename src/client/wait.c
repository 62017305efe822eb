/* The blocking forms of tako_change_start() and tako_operation_start(). */
#include "client/call.h"

struct waiter {
    tako_watch inner, outer; /* ours, and the caller's */
    tako_operation **out;
    struct awaited_call end;
};

static void relay_progress(const tako_operation *operation, void *payload)
{
    const struct waiter *waiter = payload;

    if (waiter->outer.progress)
        waiter->outer.progress(operation, waiter->outer.payload);
}

static void relay_done(const tako_operation *operation, const tako_error *error, void *payload)
{
    struct waiter *waiter = payload;

    if (waiter->outer.done)
        waiter->outer.done(operation, error, waiter->outer.payload);
    if (operation && waiter->out)
        tako_operation_from_json(waiter->out, operation->json, NULL);
    waiter->end.code = error ? fail_with(waiter->end.error, error) : 0;
    waiter->end.done = true;
}

static const tako_watch *relay(struct waiter *waiter, const tako_watch *watch)
{
    waiter->inner = waiter->outer = watch ? *watch : (tako_watch){TAKO_INIT};
    waiter->inner.progress = relay_progress;
    waiter->inner.done = relay_done;
    waiter->inner.payload = waiter;
    return &waiter->inner;
}

int tako_change_run(tako_operation **out, tako_client *client, const tako_change *change,
                    const tako_watch *watch, tako_error *error)
{
    struct waiter waiter = {.out = out, .end.error = error};

    return call_await(client, &waiter.end,
                      tako_change_start(client, change, relay(&waiter, watch), error));
}

int tako_operation_wait(tako_operation **out, tako_client *client, const char *id,
                        const tako_json *private_inputs, const tako_watch *watch, tako_error *error)
{
    struct waiter waiter = {.out = out, .end.error = error};

    return call_await(
        client, &waiter.end,
        tako_operation_start(client, id, private_inputs, relay(&waiter, watch), error));
}
