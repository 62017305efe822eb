/*
 * Loops, which are threads that serve sockets, and their fibers: functions that wait without
 * blocking them. The API has a few, and applications have one: the loop, wherever no other is
 * named.
 *
 * 1. Fibers switch only where one waits, so what those of one loop share needs no lock.
 * 2. A fiber never blocks in the kernel for long, and never waits inside a transaction.
 * 3. Once a fiber is cancelled, each of its waits that returns a bool returns false at once.
 * 4. Deadlines are clock_steady() times, or NEVER. Everything here is for a loop's own thread,
 *    unless it says otherwise.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"

#include <sys/queue.h>

typedef void routine(void *argument);

/* loop.c */

/* From other threads. Closing cancels every fiber, and waits for them to end. */
struct loop *loop_open(const char *name, struct error *error);
void loop_close(struct loop *loop);
/* From another thread or another loop's fiber: runs it as a new fiber, and waits for its end. */
void loop_call_on(struct loop *loop, routine *run, void *argument);
struct loop *loop_self(void);

/* The same for the applications' loop. */
int loop_start(struct error *error);
void loop_stop(void);
void loop_call(routine *run, void *argument);
/* From any thread: runs it as a new fiber. Does nothing once the loop has stopped. */
void loop_post(routine *run, void *argument);
/* From another thread: cancels the fiber of each loop_call(), present or future. */
void loop_cancel_calls(void);

/* Work that another thread does for a fiber. Cancelling does not end the wait. */
struct errand {
    struct errand *next;
    struct loop *loop;
    struct fiber *fiber;
    routine *run;
    void *argument;
    bool done;
};

#define ERRAND_INIT ((struct errand){.loop = loop_self(), .fiber = fiber_self()})

void errand_wait(struct errand *errand);
/* From any thread. */
void errand_finish(struct errand *errand);

/* offload.c: runs blocking code on a spare thread, as an errand. */
void offload(routine *run, void *argument);

/* timer.c. A zeroed timer is off. `fire` runs outside any fiber, so it may not wait. */

struct timer {
    void (*fire)(struct timer *timer);
    int64_t deadline;
    size_t place;
};

/* NEVER turns it off. */
void timer_set(struct timer *timer, int64_t deadline);

/* fiber.c */

/* It runs once the caller waits. The pointer is good until `run` returns. */
struct fiber *fiber_start(routine *run, void *argument);
/* The same, but it is good until fiber_join(), which is a must. */
struct fiber *fiber_fork(routine *run, void *argument);
/* Waits for its end whatever happens. Cancelling the one that waits cancels it too. */
void fiber_join(struct fiber *fiber);
struct fiber *fiber_self(void);

/* True after a fiber_wake(), which may have been meant for an earlier wait. */
bool fiber_park(int64_t deadline);
/* This and fiber_cancel() take NULL too. */
void fiber_wake(struct fiber *fiber);
bool fiber_sleep(int64_t milliseconds);
/* Lets sockets and other fibers have a turn. */
void fiber_yield(void);
/* Before costly work that may come in bursts: the burst then takes only half of the loop's time. */
void fiber_defer(void);

void fiber_cancel(struct fiber *fiber);
bool fiber_is_cancelled(void);
/* For cleaning up: while shielded, waits go on despite a cancel. Returns the old state. */
bool fiber_shield(bool shielded);

/* Fibers that wait for something, first come first woken. A zeroed one is empty. */
struct waiters {
    struct waiter *first, *last;
};

/* True only if a waiters_wake_*() chose this fiber, even if it has been cancelled since. */
bool waiters_wait(struct waiters *waiters, int64_t deadline);
/* False if nobody waits. */
bool waiters_wake_one(struct waiters *waiters);
void waiters_wake_all(struct waiters *waiters);

/* pollable.c: a non-blocking descriptor, for one reading and one writing fiber at a time. */

struct pollable {
    int fd;
    bool readable, writable; /* whoever gets EAGAIN clears its own */
    bool hung_up;            /* the peer will send no more */
    struct fiber *reader, *writer;
    struct fiber *dependent; /* is cancelled when the peer hangs up; may be NULL */
    struct timer timer;
    routine *then;
    void *argument;
};

/* Takes over the descriptor. The struct must stay where it is until it is closed. */
void pollable_open(struct pollable *pollable, int fd);
void pollable_close(struct pollable *pollable);
/* Each returns once its flag is set. */
bool pollable_await_input(struct pollable *pollable, int64_t deadline);
bool pollable_await_room(struct pollable *pollable, int64_t deadline);
/*
 * Waits without a fiber's memory: starts one when there is input, or at the deadline, or at
 * pollable_rouse(). Closing forgets it.
 */
void pollable_rest(struct pollable *pollable, int64_t deadline, routine *then, void *argument);
/* Does nothing unless it rests. */
void pollable_rouse(struct pollable *pollable);
