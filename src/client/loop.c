/*
 * The event loop. A callback may wait for an answer of its own, and so enter the loop again: each
 * step takes its work off the client's lists before it calls out.
 */
#include "client/client.h"

enum {
    MAX_SLEEP_MS = 60000
};

void timer_set(tako_client *client, struct timer *timer, int64_t delay)
{
    size_t at = client->timer_count++;

    if ((at & (at + 1)) == 0)
        client->timers = xrealloc(client->timers, 2 * at + 1, sizeof(struct timer *));
    timer->due = clock_steady() + delay;
    for (; at > 0 && client->timers[(at - 1) / 2]->due > timer->due; at = (at - 1) / 2)
        client->timers[at] = client->timers[(at - 1) / 2];
    client->timers[at] = timer;
}

static struct timer *take_first_timer(tako_client *client)
{
    struct timer **heap = client->timers;
    struct timer *first = heap[0], *last = heap[--client->timer_count];
    size_t at = 0;

    for (size_t child = 1; child < client->timer_count; at = child, child = 2 * at + 1) {
        if (child + 1 < client->timer_count && heap[child + 1]->due < heap[child]->due)
            child++;
        if (last->due <= heap[child]->due)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static bool ring_timers(tako_client *client)
{
    int64_t now = clock_steady();
    bool rang = false;

    while (client->timer_count && (client->cancelled || client->timers[0]->due <= now)) {
        struct timer *timer = take_first_timer(client);

        timer->ring(timer);
        rang = true;
    }
    return rang;
}

void client_share(tako_client *client, pthread_mutex_t *mutex)
{
    client->shared = mutex;
    pthread_cond_init(&client->turned, NULL);
}

static void sleep_for(tako_client *client, int milliseconds)
{
    client->sleeping = true;
    if (client->shared)
        pthread_mutex_unlock(client->shared);
    curl_multi_poll(client->multi, NULL, 0, milliseconds, NULL);
    if (client->shared)
        pthread_mutex_lock(client->shared);
    client->sleeping = false;
}

static void work_or_sleep(tako_client *client)
{
    bool moved = ring_timers(client);

    moved |= changes_admit(client);
    moved |= exchanges_advance(client);
    if (moved)
        return;

    int64_t sleep = client->timer_count ? client->timers[0]->due - clock_steady() : MAX_SLEEP_MS;
    if (sleep > 0)
        sleep_for(client, sleep < MAX_SLEEP_MS ? (int)sleep : MAX_SLEEP_MS);
}

/* While one thread sleeps in libcurl, the others leave their work to it. */
static void turn(tako_client *client)
{
    if (client->sleeping) {
        if (client->in_flight < client->max_in_flight &&
            (!TAILQ_EMPTY(&client->queued) || !STAILQ_EMPTY(&client->unrecorded)))
            curl_multi_wakeup(client->multi);
        pthread_cond_wait(&client->turned, client->shared);
        return;
    }
    work_or_sleep(client);
    if (client->shared)
        pthread_cond_broadcast(&client->turned);
}

void loop_until(tako_client *client, const bool *done)
{
    while (!*done)
        turn(client);
}

void tako_client_run(tako_client *client)
{
    while (client->in_flight || client->timer_count || !TAILQ_EMPTY(&client->queued) ||
           !STAILQ_EMPTY(&client->unrecorded))
        turn(client);
}
