/* Calling a Worker's `queue` or `scheduled` handler. For fibers. */
#pragma once

#include "apps/sandbox.h"

enum handler_end {
    HANDLER_RETURNED,
    HANDLER_FAILED,      /* it threw, or ran out of time */
    HANDLER_LOST,        /* its process ended first */
    HANDLER_INTERRUPTED, /* the fiber was cancelled, and it may have begun */
    HANDLER_UNSTARTED,   /* it has not begun */
    HANDLER_ABSENT,      /* nor has it, as there is no Deployment or that has no such handler */
};

struct handler_call {
    const char *worker;
    const char *name;       /* of the handler, and of its file in runtime/events/ */
    struct str head, bytes; /* the request's body, in two parts */

    struct version *version; /* that was picked, if any; for the caller to release */
    struct sandbox *sandbox; /* only while it runs */
};

enum handler_end handler_call(struct handler_call *call);

/* When to try a handler again that could not be started so many times. */
int64_t handler_next_try(int64_t attempts);
