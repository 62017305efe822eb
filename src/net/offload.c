/* Threads for blocking work. One starts when none is free, so a slow errand holds up no other. */
#include "base/thread.h"
#include "net/scheduler.h"

enum {
    MAX_THREADS = 256,
    IDLE_MILLISECONDS = 10000
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t work, ended;
    struct errand *first, *last;
    unsigned threads, idle, queued;
    bool stopping;
    pthread_t unjoined; /* the last that ended; the next joins it */
    bool has_unjoined;
} spare = {
    .mutex = PTHREAD_MUTEX_INITIALIZER,
    .work = PTHREAD_COND_INITIALIZER,
    .ended = PTHREAD_COND_INITIALIZER,
};

static struct errand *take(void)
{
    int64_t deadline = clock_steady() + IDLE_MILLISECONDS;

    while (!spare.first && !spare.stopping && clock_wait(&spare.work, &spare.mutex, deadline))
        ;
    struct errand *errand = spare.first;
    if (errand) {
        spare.first = errand->next;
        spare.queued--;
    }
    spare.idle--;
    return errand;
}

static void join_previous(void)
{
    if (spare.has_unjoined)
        pthread_join(spare.unjoined, NULL);
    spare.has_unjoined = false;
}

static void *run_errands(void *unused)
{
    (void)unused;
    thread_be_patient();
    pthread_mutex_lock(&spare.mutex);
    for (struct errand *errand; (errand = take());) {
        pthread_mutex_unlock(&spare.mutex);
        errand->run(errand->argument);
        pthread_mutex_lock(&spare.mutex);
        spare.idle++;
        errand_finish(errand);
    }
    join_previous();
    spare.unjoined = pthread_self();
    spare.has_unjoined = true;
    spare.threads--;
    pthread_cond_signal(&spare.ended);
    pthread_mutex_unlock(&spare.mutex);
    return NULL;
}

void offload(routine *run, void *argument)
{
    struct errand errand = {
        .loop = loop_self(), .fiber = fiber_self(), .run = run, .argument = argument};
    /* The queue holds it only until this returns, which the compiler cannot see. */
    struct errand *volatile entry = &errand;

    pthread_mutex_lock(&spare.mutex);
    *(spare.first ? &spare.last->next : &spare.first) = entry;
    spare.last = entry;
    if (++spare.queued > spare.idle && spare.threads < MAX_THREADS) {
        spare.threads++;
        spare.idle++;
        thread_start("offload", run_errands, NULL);
    }
    pthread_mutex_unlock(&spare.mutex);
    pthread_cond_signal(&spare.work);
    errand_wait(&errand);
}

void offload_stop(void)
{
    pthread_mutex_lock(&spare.mutex);
    spare.stopping = true;
    pthread_cond_broadcast(&spare.work);
    while (spare.threads)
        pthread_cond_wait(&spare.ended, &spare.mutex);
    join_previous();
    spare.stopping = false;
    pthread_mutex_unlock(&spare.mutex);
}
