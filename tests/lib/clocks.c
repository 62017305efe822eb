/*
 * Preloaded into takod, this sets its clocks by three numbers of milliseconds:
 *
 *   held   unless 0, where the steady clock stands still
 *   ahead  added to the steady clock
 *   spent  added to the CPU time of each other process
 */
#include "preload.h"

#include <pthread.h>
#include <sys/param.h>
#include <time.h>

enum {
    MILLION = 1000000,
    BILLION = 1000000000
};

static _Atomic int64_t *held, *ahead, *spent;

__attribute__((constructor)) static void start(void)
{
    held = countdown_open("held");
    ahead = countdown_open("ahead");
    spent = countdown_open("spent");
}

/* A leap may be longer than the machine has been up, and no wait takes a time before that. */
static struct timespec plus(struct timespec time, int64_t nanoseconds)
{
    nanoseconds = MAX(nanoseconds + time.tv_sec * BILLION + time.tv_nsec, 0);
    return (struct timespec){nanoseconds / BILLION, nanoseconds % BILLION};
}

static int64_t lead_over(struct timespec real)
{
    int64_t stand = *held;

    return *ahead * MILLION + (stand ? stand * MILLION - real.tv_sec * BILLION - real.tv_nsec : 0);
}

EXPORT int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = NEXT(clock_gettime)(clock_id, tp);

    if (result == 0 && spent && (clock_id == CLOCK_MONOTONIC || clock_id < 0))
        *tp = plus(*tp, clock_id < 0 ? *spent * MILLION : lead_over(*tp));
    return result;
}

/* The kernel compares the deadline with its own clock. */
EXPORT int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock_id,
                                  const struct timespec *abstime)
{
    struct timespec real;

    NEXT(clock_gettime)(clock_id, &real);

    struct timespec until = plus(*abstime, clock_id == CLOCK_MONOTONIC ? -lead_over(real) : 0);
    return NEXT(pthread_cond_clockwait)(cond, mutex, clock_id, &until);
}
