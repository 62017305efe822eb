/* Jobs waiting for a thread, in order. */
#pragma once

#include "store/store.h"

#include <pthread.h>

struct queue {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    struct job *first, *last;
    bool closed;
};

#define QUEUE_INIT                                                                                 \
    ((struct queue){.mutex = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER})

void queue_add(struct queue *queue, struct job *job);
/*
 * Sets `jobs` to the first one or to a list of `all`; or to NULL at that clock_steady() time.
 * False once the queue is closed and empty.
 */
bool queue_take(struct queue *queue, bool all, int64_t deadline, struct job **jobs);
void queue_close(struct queue *queue);
