/* A loop's thread, and the inbox through which other threads reach it. */
#include "base/file.h"
#include "base/thread.h"
#include "net/scheduler.h"

#include <limits.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

struct awaited {
    routine *run;
    void *argument;
    struct fiber *fiber;
    LIST_ENTRY(awaited) link;
    struct errand caller; /* if that is a fiber */
    sem_t finished;       /* if it is a thread */
};

struct loop {
    pthread_t thread;
    int epoll, bell;
    bool stopping, calls_cancelled;
    LIST_HEAD(, awaited) calls;

    pthread_mutex_t mutex; /* guards the rest */
    bool open;
    struct errand *inbox, **end;
};

static struct loop applications = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static _Thread_local struct loop *self;

struct loop *loop_self(void)
{
    return self;
}

static bool deliver(struct loop *loop, struct errand *errand)
{
    pthread_mutex_lock(&loop->mutex);
    bool open = loop->open;
    if (open) {
        if (!loop->inbox)
            eventfd_write(loop->bell, 1);
        errand->next = NULL;
        *loop->end = errand;
        loop->end = &errand->next;
    }
    pthread_mutex_unlock(&loop->mutex);
    return open;
}

/* The bell is never read: each write is an edge, and its counter outlasts the process. */
static void empty_inbox(void)
{
    pthread_mutex_lock(&self->mutex);
    struct errand *errand = TAKE(self->inbox);
    self->end = &self->inbox;
    pthread_mutex_unlock(&self->mutex);

    for (struct errand *next; errand; errand = next) {
        next = errand->next;
        if (errand->fiber) {
            errand->done = true;
            fiber_wake(errand->fiber);
        } else {
            fiber_start(errand->run, errand->argument);
            free(errand);
        }
    }
}

void errand_finish(struct errand *errand)
{
    deliver(errand->loop, errand);
}

void errand_wait(struct errand *errand)
{
    bool shielded = fiber_shield(true);

    while (!errand->done)
        fiber_park(NEVER);
    fiber_shield(shielded);
}

static void post(struct loop *loop, routine *run, void *argument)
{
    struct errand *errand = xmalloc(sizeof *errand);

    *errand = (struct errand){.run = run, .argument = argument};
    if (!deliver(loop, errand))
        free(errand);
}

void loop_post(routine *run, void *argument)
{
    post(&applications, run, argument);
}

static void run_awaited(void *argument)
{
    struct awaited *awaited = argument;

    awaited->fiber = fiber_self();
    if (self->calls_cancelled)
        fiber_cancel(awaited->fiber);
    LIST_INSERT_HEAD(&self->calls, awaited, link);
    awaited->run(awaited->argument);
    LIST_REMOVE(awaited, link);
    if (awaited->caller.fiber)
        errand_finish(&awaited->caller);
    else
        sem_post(&awaited->finished);
}

void loop_call_on(struct loop *loop, routine *run, void *argument)
{
    struct awaited awaited = {.run = run, .argument = argument, .caller = ERRAND_INIT};

    sem_init(&awaited.finished, 0, 0);
    post(loop, run_awaited, &awaited);
    if (awaited.caller.fiber)
        errand_wait(&awaited.caller);
    else
        while (sem_wait(&awaited.finished) < 0)
            ;
    sem_destroy(&awaited.finished);
}

void loop_call(routine *run, void *argument)
{
    loop_call_on(&applications, run, argument);
}

static void cancel_calls(void *unused)
{
    struct awaited *awaited;

    (void)unused;
    self->calls_cancelled = true;
    LIST_FOREACH(awaited, &self->calls, link)
        fiber_cancel(awaited->fiber);
}

void loop_cancel_calls(void)
{
    loop_post(cancel_calls, NULL);
}

static bool try_to_close(void)
{
    if (!self->stopping || fibers_remain())
        return false;
    pthread_mutex_lock(&self->mutex);
    bool open = self->open = self->inbox != NULL;
    pthread_mutex_unlock(&self->mutex);
    return !open;
}

static void *run_loop(void *loop)
{
    struct pollable bell;
    int64_t wait = 0;

    self = loop;
    fibers_start();
    pollables_start(self->epoll);
    pollable_open(&bell, self->bell);
    while (!try_to_close()) {
        pollables_poll((int)MAX(wait, 0));
        if (bell.readable) {
            bell.readable = false;
            empty_inbox();
        }
        timers_fire();
        wait = fibers_run() ? 0 : MIN(timers_next() - clock_steady(), INT_MAX);
    }
    pollable_close(&bell);
    close_pointer(&self->epoll);
    fibers_free();
    timers_free();
    return NULL;
}

static int start(struct loop *loop, const char *name, struct error *error)
{
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->bell = loop->epoll < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->bell < 0) {
        error_errno(error, "cannot watch sockets");
        close_pointer(&loop->epoll);
        return -1;
    }
    loop->stopping = loop->calls_cancelled = false;
    pthread_mutex_lock(&loop->mutex);
    loop->open = true;
    loop->end = &loop->inbox;
    pthread_mutex_unlock(&loop->mutex);
    loop->thread = thread_start(name, run_loop, loop);
    return 0;
}

static void begin_to_stop(void *unused)
{
    (void)unused;
    self->stopping = true;
    fibers_cancel_all();
}

static void stop(struct loop *loop)
{
    post(loop, begin_to_stop, NULL);
    pthread_join(loop->thread, NULL);
}

struct loop *loop_open(const char *name, struct error *error)
{
    struct loop *loop = xmalloc(sizeof *loop);

    *loop = (struct loop){.mutex = PTHREAD_MUTEX_INITIALIZER};
    if (start(loop, name, error) < 0)
        free(TAKE(loop));
    return loop;
}

void loop_close(struct loop *loop)
{
    stop(loop);
    free(loop);
}

int loop_start(struct error *error)
{
    return start(&applications, "applications", error);
}

void loop_stop(void)
{
    stop(&applications);
    offload_stop();
}
