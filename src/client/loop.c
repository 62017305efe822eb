/*
 * The event loop. A callback may wait for an answer of its own, and so enter the loop again: each
 * step takes its work off the client's lists before it calls out.
 */
#include "client/client.h"

enum {
    MAX_SLEEP_MS = 60000
};

/* A thread that leaves the loop to the one that sleeps in libcurl. */
struct follower {
    LIST_ENTRY(follower) link;
    const bool *done;
    pthread_cond_t woken;
};

void loop_schedule(tako_client *client, struct timer *timer, int64_t delay)
{
    size_t at = client->timer_count++;

    client->timers = array_grow(client->timers, at, sizeof(struct timer *));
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

static void turn(tako_client *client)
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

static void follow(tako_client *client, const bool *done)
{
    struct follower self = {.done = done, .woken = PTHREAD_COND_INITIALIZER};

    curl_multi_wakeup(client->multi);
    LIST_INSERT_HEAD(&client->followers, &self, link);
    pthread_cond_wait(&self.woken, client->shared);
    LIST_REMOVE(&self, link);
    pthread_cond_destroy(&self.woken);
}

void loop_until(tako_client *client, const bool *done)
{
    struct follower *follower;

    while (!*done) {
        if (client->sleeping) {
            follow(client, done);
            continue;
        }
        turn(client);
        LIST_FOREACH(follower, &client->followers, link)
            if (*follower->done)
                pthread_cond_signal(&follower->woken);
    }
    /* Someone has to lead. If this one is done too, it passes that on in turn. */
    if (!client->sleeping && (follower = LIST_FIRST(&client->followers)))
        pthread_cond_signal(&follower->woken);
}

void tako_client_run(tako_client *client)
{
    while (client->in_flight || client->timer_count || !TAILQ_EMPTY(&client->queued) ||
           !STAILQ_EMPTY(&client->unrecorded))
        turn(client);
}
