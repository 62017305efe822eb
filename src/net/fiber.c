#include "net/context.h"
#include "net/scheduler.h"

#include <assert.h>

enum {
    MAX_SPARE_FIBERS = 256
};

struct fiber {
    struct context context;
    STAILQ_ENTRY(fiber) turn;
    LIST_ENTRY(fiber) link; /* among the live, or the spare */
    struct fiber_state {
        routine *run;
        void *argument;
        struct timer timer;
        struct fiber *joiner, *joining;
        bool parked, woken, cancelled, shielded, forked, finished;
    } state;
};

struct waiter {
    struct waiter *next, *previous;
    struct fiber *fiber; /* NULL once it is chosen */
};

static _Thread_local struct context scheduler;
static _Thread_local struct fiber *current;
static _Thread_local STAILQ_HEAD(turns, fiber) ready, deferred;
static _Thread_local LIST_HEAD(, fiber) live, spare;
static _Thread_local size_t spare_count;
static _Thread_local bool all_cancelled;

void fibers_start(void)
{
    STAILQ_INIT(&ready);
    STAILQ_INIT(&deferred);
}

static void make_ready(struct fiber *fiber)
{
    if (!fiber->state.parked)
        return;
    fiber->state.parked = false;
    STAILQ_INSERT_TAIL(&ready, fiber, turn);
}

static void run_routines(void)
{
    for (struct fiber *self = current;;) {
        self->state.run(self->state.argument);
        self->state.finished = true;
        context_switch(&self->context, &scheduler);
    }
}

static void time_out(struct timer *timer)
{
    make_ready(CONTAINER(timer, struct fiber, state.timer));
}

struct fiber *fiber_start(routine *run, void *argument)
{
    struct fiber *fiber = LIST_FIRST(&spare);

    if (fiber) {
        LIST_REMOVE(fiber, link);
        spare_count--;
    } else {
        fiber = xmalloc(sizeof *fiber);
        context_init(&fiber->context, run_routines);
    }
    fiber->state =
        (struct fiber_state){run, argument, .timer.fire = time_out, .cancelled = all_cancelled};
    LIST_INSERT_HEAD(&live, fiber, link);
    STAILQ_INSERT_TAIL(&ready, fiber, turn);
    return fiber;
}

struct fiber *fiber_fork(routine *run, void *argument)
{
    struct fiber *fiber = fiber_start(run, argument);

    fiber->state.forked = true;
    return fiber;
}

static void destroy(struct fiber *fiber)
{
    context_free(&fiber->context);
    free(fiber);
}

static void recycle(struct fiber *fiber)
{
    LIST_REMOVE(fiber, link);
    if (spare_count == MAX_SPARE_FIBERS) {
        destroy(fiber);
        return;
    }
    LIST_INSERT_HEAD(&spare, fiber, link);
    spare_count++;
}

void fiber_join(struct fiber *fiber)
{
    if (fiber_is_cancelled())
        fiber_cancel(fiber);
    fiber->state.joiner = current;
    current->state.joining = current->state.shielded ? NULL : fiber;

    bool shielded = fiber_shield(true);
    while (!fiber->state.finished)
        fiber_park(NEVER);
    fiber_shield(shielded);
    current->state.joining = NULL;
    recycle(fiber);
}

struct fiber *fiber_self(void)
{
    return current;
}

bool fiber_park(int64_t deadline)
{
    assert(current);
    struct fiber_state *state = &current->state;

    if (fiber_is_cancelled())
        return false;
    state->parked = true;
    state->woken = false;
    timer_set(&state->timer, deadline);
    context_switch(&current->context, &scheduler);
    timer_set(&state->timer, NEVER);
    return state->woken && !fiber_is_cancelled();
}

void fiber_wake(struct fiber *fiber)
{
    if (!fiber)
        return;
    fiber->state.woken = true;
    make_ready(fiber);
}

bool fiber_sleep(int64_t milliseconds)
{
    int64_t deadline = milliseconds == NEVER ? NEVER : clock_steady() + milliseconds;

    while (fiber_park(deadline))
        ;
    return !fiber_is_cancelled();
}

void fiber_yield(void)
{
    STAILQ_INSERT_TAIL(&ready, current, turn);
    context_switch(&current->context, &scheduler);
}

void fiber_defer(void)
{
    STAILQ_INSERT_TAIL(&deferred, current, turn);
    context_switch(&current->context, &scheduler);
}

void fiber_cancel(struct fiber *fiber)
{
    for (; fiber; fiber = fiber->state.joining) {
        fiber->state.cancelled = true;
        if (!fiber->state.shielded)
            make_ready(fiber);
    }
}

bool fiber_is_cancelled(void)
{
    return current->state.cancelled && !current->state.shielded;
}

bool fiber_shield(bool shielded)
{
    bool was = current->state.shielded;

    current->state.shielded = shielded;
    return was;
}

static void leave(struct waiters *waiters, struct waiter *waiter)
{
    *(waiter->previous ? &waiter->previous->next : &waiters->first) = waiter->next;
    *(waiter->next ? &waiter->next->previous : &waiters->last) = waiter->previous;
}

bool waiters_wait(struct waiters *waiters, int64_t deadline)
{
    struct waiter waiter = {.previous = waiters->last, .fiber = current};
    /* The list holds it only until this returns, which the compiler cannot see. */
    struct waiter *volatile entry = &waiter;

    *(waiters->last ? &waiters->last->next : &waiters->first) = entry;
    waiters->last = entry;
    while (fiber_park(deadline) && waiter.fiber)
        ;
    if (waiter.fiber)
        leave(waiters, &waiter);
    return !waiter.fiber;
}

bool waiters_wake_one(struct waiters *waiters)
{
    struct waiter *waiter = waiters->first;

    if (!waiter)
        return false;
    leave(waiters, waiter);
    fiber_wake(TAKE(waiter->fiber));
    return true;
}

void waiters_wake_all(struct waiters *waiters)
{
    while (waiters_wake_one(waiters))
        ;
}

static bool run_first(struct turns *turns)
{
    struct fiber *fiber = STAILQ_FIRST(turns);

    if (!fiber)
        return false;
    STAILQ_REMOVE_HEAD(turns, turn);
    current = fiber;
    context_switch(&scheduler, &fiber->context);
    current = NULL;
    if (fiber->state.finished && fiber->state.forked)
        fiber_wake(fiber->state.joiner);
    else if (fiber->state.finished)
        recycle(fiber);
    return true;
}

/* At least one runs, and together they get as long as the others had, so neither side starves. */
static void run_deferred(int64_t round_began)
{
    int64_t now = clock_steady_us(), until = now + (now - round_began);

    while (run_first(&deferred) && clock_steady_us() < until)
        ;
}

bool fibers_run(void)
{
    struct turns now = STAILQ_HEAD_INITIALIZER(now);
    int64_t began = clock_steady_us();

    STAILQ_CONCAT(&now, &ready);
    while (run_first(&now))
        ;
    if (!STAILQ_EMPTY(&deferred))
        run_deferred(began);
    return !STAILQ_EMPTY(&ready) || !STAILQ_EMPTY(&deferred);
}

void fibers_cancel_all(void)
{
    struct fiber *fiber;

    all_cancelled = true;
    LIST_FOREACH(fiber, &live, link)
        fiber_cancel(fiber);
}

bool fibers_remain(void)
{
    return !LIST_EMPTY(&live);
}

void fibers_free(void)
{
    for (struct fiber *fiber = LIST_FIRST(&spare), *next; fiber; fiber = next) {
        next = LIST_NEXT(fiber, link);
        destroy(fiber);
    }
}
