/*
 * The event loop. A callback may wait for an answer of its own, and so enter the loop again: each
 * step takes its work off the client's lists before it calls out.
 */
#include "client/client.h"

#include <sys/param.h>

enum {
    MAX_SLEEP_MS = 60000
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

bool loop_turn(tako_client *client, int fd)
{
    struct curl_waitfd other = {.fd = fd, .events = CURL_WAIT_POLLIN};
    bool moved = ring_timers(client);

    moved |= changes_admit(client);
    moved |= exchanges_advance(client);
    if (moved)
        return false;

    int64_t sleep = client->timer_count ? client->timers[0]->due - clock_steady() : MAX_SLEEP_MS;
    if (sleep > 0)
        curl_multi_poll(client->multi, &other, fd >= 0, (int)MIN(sleep, MAX_SLEEP_MS), NULL);
    return other.revents;
}

void loop_until(tako_client *client, const bool *done)
{
    int64_t give_up = client->give_up;

    client->give_up = 0;
    if (client->wait)
        client->wait(done);
    while (!*done)
        loop_turn(client, -1);
    client->give_up = give_up;
}

void tako_client_run(tako_client *client)
{
    while (client->in_flight || client->timer_count || !TAILQ_EMPTY(&client->queued) ||
           !STAILQ_EMPTY(&client->unrecorded))
        loop_turn(client, -1);
}
