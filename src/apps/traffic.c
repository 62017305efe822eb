#include "apps/traffic.h"

#include "base/index.h"

enum {
    MINUTE = 60000,
    MINUTES = 60
};

struct minute {
    int64_t number;
    uint32_t requests, errors;
};

struct tally {
    char *worker, *space;
    struct timer timer;
    struct minute minutes[MINUTES];
};

_Atomic uint64_t traffic_requests, traffic_errors;

static struct index tallies;

static void forget(struct timer *timer)
{
    struct tally *tally = CONTAINER(timer, struct tally, timer);

    timer_set(timer, NEVER);
    index_remove(&tallies, tally);
    free(tally->worker);
    free(tally->space);
    free(tally);
}

void traffic_count(const struct version *version, bool failed)
{
    struct tally *tally = index_find(&tallies, version->worker);
    int64_t now = clock_now() / MINUTE;

    if (!tally) {
        tally = xmalloc(sizeof *tally);
        *tally =
            (struct tally){xstrdup(version->worker), xstrdup(version->space), .timer.fire = forget};
        index_add(&tallies, tally);
    }
    struct minute *minute = &tally->minutes[now % MINUTES];
    if (minute->number != now) {
        *minute = (struct minute){.number = now};
        timer_set(&tally->timer, clock_steady() + (int64_t)MINUTES * MINUTE);
    }
    minute->requests++;
    minute->errors += failed;
    traffic_requests++;
    traffic_errors += failed;
}

struct report {
    const char *space;
    json_t *items;
};

static void add_worker(void *record, void *context)
{
    const struct tally *tally = record;
    struct report *report = context;
    int64_t now = clock_now() / MINUTE;

    if (!streq(tally->space, report->space))
        return;
    json_t *minutes = json_array();
    for (int64_t number = now - MINUTES + 1; number <= now; number++) {
        const struct minute *minute = &tally->minutes[number % MINUTES];
        AUTO_BUF time = {0};

        if (minute->number != number)
            continue;
        clock_format(&time, number * MINUTE);
        json_array_append_new(minutes, json_pack("{ss sI sI}", "time", time.ptr, "requests",
                                                 (json_int_t)minute->requests, "errors",
                                                 (json_int_t)minute->errors));
    }
    json_array_append_new(report->items,
                          json_pack("{ss so}", "worker", tally->worker, "minutes", minutes));
}

json_t *traffic_of_space(const char *space)
{
    struct report report = {space, json_array()};

    index_each(&tallies, add_worker, &report);
    return report.items;
}

void traffic_stop(void)
{
    for (struct tally *tally; (tally = index_any(&tallies));)
        forget(&tally->timer);
}
