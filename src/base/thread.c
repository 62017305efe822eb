#include "base/thread.h"

#include "base/clock.h"
#include "base/log.h"

#include <sched.h>
#include <sys/param.h>

struct start {
    const char *name;
    void *(*run)(void *);
    void *argument;
};

static void *run_named(void *pointer)
{
    struct start start = *(struct start *)pointer;

    free(pointer);
    pthread_setname_np(pthread_self(), start.name);
    return start.run(start.argument);
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    struct start *start = xmalloc(sizeof *start);
    pthread_t thread;

    *start = (struct start){name, run, argument};
    int failure = pthread_create(&thread, NULL, run_named, start);
    if (failure) {
        log_error("cannot start a thread", "error", strerror(failure));
        abort();
    }
    return thread;
}

void thread_be_patient(void)
{
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

unsigned threads_for_spare_cores(unsigned most)
{
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return most;
    return MIN(MAX((unsigned)CPU_COUNT(&cores), 2) - 1, most);
}

static void bell_set(struct bell *bell, bool *flag)
{
    pthread_mutex_lock(&bell->mutex);
    *flag = true;
    pthread_cond_broadcast(&bell->cond);
    pthread_mutex_unlock(&bell->mutex);
}

void bell_ring(struct bell *bell)
{
    bell_set(bell, &bell->rung);
}

void bell_close(struct bell *bell)
{
    bell_set(bell, &bell->closed);
}

bool bell_wait(struct bell *bell, int64_t milliseconds)
{
    int64_t deadline = milliseconds == NEVER ? NEVER : clock_steady() + milliseconds;

    pthread_mutex_lock(&bell->mutex);
    while (!bell->rung && !bell->closed && milliseconds > 0 &&
           clock_wait(&bell->cond, &bell->mutex, deadline))
        ;
    bool open = !bell->closed;
    bell->rung = false;
    pthread_mutex_unlock(&bell->mutex);
    return open;
}
