#include "store/queue.h"

#include "base/clock.h"

void queue_add(struct queue *queue, struct job *job)
{
    job->next = NULL;
    pthread_mutex_lock(&queue->mutex);
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->filled);
}

bool queue_take(struct queue *queue, bool all, int64_t deadline, struct job **jobs)
{
    pthread_mutex_lock(&queue->mutex);
    while (!queue->first && !queue->closed && clock_wait(&queue->filled, &queue->mutex, deadline))
        ;
    *jobs = TAKE(queue->first);
    if (*jobs && !all)
        queue->first = TAKE((*jobs)->next);
    bool more = *jobs || !queue->closed;
    pthread_mutex_unlock(&queue->mutex);
    return more;
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_broadcast(&queue->filled);
}
