/* The loop's thread, and the inbox through which other threads reach it. */
#include "base/thread.h"
#include "net/scheduler.h"

#include <limits.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/param.h>

struct awaited {
    routine *run;
    void *argument;
    struct fiber *fiber;
    LIST_ENTRY(awaited) link;
    sem_t finished;
};

static struct {
    pthread_t thread;
    struct pollable bell;
    bool stopping, calls_cancelled;
    LIST_HEAD(, awaited) calls;

    pthread_mutex_t mutex; /* guards the rest */
    bool open;
    struct errand *inbox, **end;
} loop = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static bool deliver(struct errand *errand)
{
    pthread_mutex_lock(&loop.mutex);
    bool open = loop.open;
    if (open) {
        if (!loop.inbox)
            eventfd_write(loop.bell.fd, 1);
        errand->next = NULL;
        *loop.end = errand;
        loop.end = &errand->next;
    }
    pthread_mutex_unlock(&loop.mutex);
    return open;
}

/* The bell is never read: each write is an edge, and its counter outlasts the process. */
static void empty_inbox(void)
{
    pthread_mutex_lock(&loop.mutex);
    struct errand *errand = TAKE(loop.inbox);
    loop.end = &loop.inbox;
    pthread_mutex_unlock(&loop.mutex);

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
    deliver(errand);
}

void errand_wait(struct errand *errand)
{
    bool shielded = fiber_shield(true);

    while (!errand->done)
        fiber_park(NEVER);
    fiber_shield(shielded);
}

void loop_post(routine *run, void *argument)
{
    struct errand *errand = xmalloc(sizeof *errand);

    *errand = (struct errand){.run = run, .argument = argument};
    if (!deliver(errand))
        free(errand);
}

static void run_awaited(void *argument)
{
    struct awaited *awaited = argument;

    awaited->fiber = fiber_self();
    if (loop.calls_cancelled)
        fiber_cancel(awaited->fiber);
    LIST_INSERT_HEAD(&loop.calls, awaited, link);
    awaited->run(awaited->argument);
    LIST_REMOVE(awaited, link);
    sem_post(&awaited->finished);
}

void loop_call(routine *run, void *argument)
{
    struct awaited awaited = {.run = run, .argument = argument};

    sem_init(&awaited.finished, 0, 0);
    loop_post(run_awaited, &awaited);
    while (sem_wait(&awaited.finished) < 0)
        ;
    sem_destroy(&awaited.finished);
}

static void cancel_calls(void *unused)
{
    struct awaited *awaited;

    (void)unused;
    loop.calls_cancelled = true;
    LIST_FOREACH(awaited, &loop.calls, link)
        fiber_cancel(awaited->fiber);
}

void loop_cancel_calls(void)
{
    loop_post(cancel_calls, NULL);
}

static bool try_to_close(void)
{
    if (!loop.stopping || fibers_remain())
        return false;
    pthread_mutex_lock(&loop.mutex);
    bool open = loop.open = loop.inbox != NULL;
    pthread_mutex_unlock(&loop.mutex);
    return !open;
}

static void *run_loop(void *unused)
{
    (void)unused;
    for (int64_t wait = 0;;) {
        pollables_poll((int)MAX(wait, 0));
        if (loop.bell.readable) {
            loop.bell.readable = false;
            empty_inbox();
        }
        timers_fire();
        wait = fibers_run() ? 0 : MIN(timers_next() - clock_steady(), INT_MAX);
        if (try_to_close())
            break;
    }
    fibers_free();
    return NULL;
}

int loop_start(struct error *error)
{
    if (pollables_start(error) < 0)
        return -1;
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0) {
        error_errno(error, "cannot watch sockets");
        pollables_stop();
        return -1;
    }
    pollable_open(&loop.bell, bell);
    loop.stopping = loop.calls_cancelled = false;
    pthread_mutex_lock(&loop.mutex);
    loop.open = true;
    loop.end = &loop.inbox;
    pthread_mutex_unlock(&loop.mutex);
    loop.thread = thread_start("loop", run_loop, NULL);
    return 0;
}

static void stop(void *unused)
{
    (void)unused;
    loop.stopping = true;
    fibers_cancel_all();
}

void loop_stop(void)
{
    loop_post(stop, NULL);
    pthread_join(loop.thread, NULL);
    offload_stop();
    pollable_close(&loop.bell);
    pollables_stop();
    timers_free();
}
