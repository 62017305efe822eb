/* Edge-triggered epoll. An event only sets flags and wakes fibers, so no pointer goes stale. */
#include "net/scheduler.h"

#include <sys/epoll.h>
#include <unistd.h>

enum {
    EVENTS = 256,
    ENDS = EPOLLRDHUP | EPOLLHUP | EPOLLERR
};

static _Thread_local int poller;

void pollables_start(int epoll)
{
    poller = epoll;
}

static void subscribe(struct pollable *pollable, int operation, unsigned events)
{
    struct epoll_event event = {events | EPOLLIN | EPOLLRDHUP | EPOLLET, {.ptr = pollable}};

    /* Nothing will wake it, so it must not look alive. */
    if (epoll_ctl(poller, operation, pollable->fd, &event) < 0)
        pollable->hung_up = true;
}

static void end_rest(struct timer *timer)
{
    pollable_rouse(CONTAINER(timer, struct pollable, timer));
}

void pollable_open(struct pollable *pollable, int fd)
{
    *pollable = (struct pollable){fd, .writable = true, .timer.fire = end_rest};
    subscribe(pollable, EPOLL_CTL_ADD, 0);
}

/* A child that is being started shares the descriptor, so closing would not unsubscribe it. */
void pollable_close(struct pollable *pollable)
{
    timer_set(&pollable->timer, NEVER);
    epoll_ctl(poller, EPOLL_CTL_DEL, pollable->fd, NULL);
    close(pollable->fd);
    pollable->fd = -1;
}

static bool await(const bool *flag, struct fiber **waiter, int64_t deadline)
{
    *waiter = fiber_self();
    while (!*flag && fiber_park(deadline))
        ;
    *waiter = NULL;
    return *flag && !fiber_is_cancelled();
}

bool pollable_await_input(struct pollable *pollable, int64_t deadline)
{
    return await(&pollable->readable, &pollable->reader, deadline);
}

/* Subscribed only meanwhile, or each read by the peer would be an event. */
bool pollable_await_room(struct pollable *pollable, int64_t deadline)
{
    subscribe(pollable, EPOLL_CTL_MOD, EPOLLOUT);
    bool has_room = await(&pollable->writable, &pollable->writer, deadline);
    subscribe(pollable, EPOLL_CTL_MOD, 0);
    return has_room;
}

void pollable_rest(struct pollable *pollable, int64_t deadline, routine *then, void *argument)
{
    pollable->then = then;
    pollable->argument = argument;
    timer_set(&pollable->timer, deadline);
    if (pollable->readable)
        pollable_rouse(pollable);
}

void pollable_rouse(struct pollable *pollable)
{
    if (!pollable->then)
        return;
    timer_set(&pollable->timer, NEVER);
    fiber_start(TAKE(pollable->then), pollable->argument);
}

static void notice(struct pollable *pollable, unsigned events)
{
    if (events & ENDS) {
        pollable->hung_up = true;
        fiber_cancel(pollable->dependent);
    }
    if (events & (EPOLLIN | ENDS)) {
        pollable->readable = true;
        fiber_wake(pollable->reader);
        pollable_rouse(pollable);
    }
    if (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) {
        pollable->writable = true;
        fiber_wake(pollable->writer);
    }
}

void pollables_poll(int milliseconds)
{
    struct epoll_event events[EVENTS];
    int count = epoll_wait(poller, events, EVENTS, milliseconds);

    for (int i = 0; i < count; i++)
        notice(events[i].data.ptr, events[i].events);
}
