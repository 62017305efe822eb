/* A binary heap of the timers that are on. Places count from 1, so that 0 is off. */
#include "net/scheduler.h"

static _Thread_local struct timer **heap;
static _Thread_local size_t count, room;

static void put(struct timer *timer, size_t place)
{
    heap[place] = timer;
    timer->place = place;
}

static void settle(struct timer *timer, size_t place)
{
    for (; place > 1 && heap[place / 2]->deadline > timer->deadline; place /= 2)
        put(heap[place / 2], place);
    for (size_t child; (child = place * 2) <= count; place = child) {
        child += child < count && heap[child + 1]->deadline < heap[child]->deadline;
        if (heap[child]->deadline >= timer->deadline)
            break;
        put(heap[child], place);
    }
    put(timer, place);
}

void timer_set(struct timer *timer, int64_t deadline)
{
    size_t place = timer->place;

    timer->deadline = deadline;
    if (deadline != NEVER) {
        if (!place && count + 1 >= room)
            heap = xrealloc(heap, room = room * 2 + 64, sizeof(struct timer *));
        settle(timer, place ? place : ++count);
    } else if (place) {
        struct timer *last = heap[count--];

        timer->place = 0;
        if (last != timer)
            settle(last, place);
    }
}

void timers_fire(void)
{
    for (int64_t now = clock_steady(); count && heap[1]->deadline <= now;) {
        struct timer *timer = heap[1];

        timer_set(timer, NEVER);
        timer->fire(timer);
    }
}

int64_t timers_next(void)
{
    return count ? heap[1]->deadline : NEVER;
}

void timers_free(void)
{
    free(heap);
}
