/* Threads, and a way for one to sleep until there is work. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Aborts if the system has no thread to give, as for memory. `name` shows in top and perf. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
/*
 * From now on, when the calling thread wakes it lets a running one finish its time slice. Many
 * threads that wake for a moment each would otherwise keep emptying the others' caches.
 */
void thread_be_patient(void);

/* One for each core but the writer's: at least 1, and at most `most`. */
unsigned threads_for_spare_cores(unsigned most);

/* Rung by any thread, waited on by one. A ring is kept until it is heard. */
struct bell {
    pthread_mutex_t mutex;
    pthread_cond_t cond;
    bool rung, closed;
};

#define BELL_INIT ((struct bell){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, false})

void bell_ring(struct bell *bell);
/* Ends every present and future wait. */
void bell_close(struct bell *bell);
/* Sleeps until a ring or for `milliseconds`, which may be NEVER. False once the bell is closed. */
bool bell_wait(struct bell *bell, int64_t milliseconds);
