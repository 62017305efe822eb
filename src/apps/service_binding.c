/* A request to another Worker, or to the caller's own. */
#include "apps/binding.h"
#include "apps/routing.h"

/* A Worker cannot be trusted to say how deep a call is, so this is also what ends a recursion. */
enum {
    MAX_CALLS_AT_ONCE = 256
};

static void forward(struct binding_call *call)
{
    struct visit *visit = call->visit;
    enum lookup lookup = UNAVAILABLE;

    visit->request.upgrade = false;
    if (++call->version->service_calls <= MAX_CALLS_AT_ONCE)
        lookup = route_to_worker(visit, call->uid, visit->request.target);
    call->version->service_calls--;
    if (lookup != FOUND)
        call_refuse_delivery(call);
}

const struct binding_kind service_kind = {"service", "serviceBindings", MODULE_WORKER,
                                          .forward = forward};
