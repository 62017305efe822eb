#include "apps/traffic.h"

#include "apps/nodes/nodes.h"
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

static void add_minutes(void *record, void *context)
{
    const struct tally *tally = record;
    struct report *report = context;
    int64_t now = clock_now() / MINUTE;

    if (!streq(tally->space, report->space))
        return;
    for (const struct minute *minute = tally->minutes; minute < tally->minutes + MINUTES;
         minute++) {
        AUTO_BUF time = {0};

        if (minute->number <= now - MINUTES)
            continue;
        clock_format(&time, minute->number * MINUTE);
        json_array_append_new(report->items,
                              json_pack("{ss ss sI sI}", "worker", tally->worker, "time", time.ptr,
                                        "requests", (json_int_t)minute->requests, "errors",
                                        (json_int_t)minute->errors));
    }
}

static json_t *read_here(const json_t *arguments)
{
    struct report report = {json_get_text(arguments, "space"), json_array()};

    index_each(&tallies, add_minutes, &report);
    return report.items;
}

const struct question traffic_question = {"traffic", read_here};

static int by_worker_and_time(const json_t *a, const json_t *b)
{
    return strcmp(json_get_text(a, "worker"), json_get_text(b, "worker"))
               ?: strcmp(json_get_text(a, "time"), json_get_text(b, "time"));
}

/* The array's last, if it has that member of `row`; or else a new one, which has only that. */
static json_t *group_of(json_t *groups, const json_t *row, const char *key)
{
    json_t *last = json_array_get(groups, json_array_size(groups) - 1);

    if (!json_same(json_object_get(last, key), json_object_get(row, key)))
        json_array_append_new(groups, last = json_pack("{sO}", key, json_object_get(row, key)));
    return last;
}

static void add_up(json_t *sum, const json_t *row, const char *key)
{
    json_object_set_new(sum, key,
                        json_real(json_number_value(json_object_get(sum, key)) +
                                  json_number_value(json_object_get(row, key))));
}

json_t *traffic_of_space(const char *space)
{
    json_t *page =
        nodes_gather(&traffic_question, json_pack("{ss}", "space", space), by_worker_and_time);
    json_t *workers = json_array(), *row;
    size_t i;

    json_array_foreach(json_object_get(page, "items"), i, row) {
        json_t *worker = group_of(workers, row, "worker");

        if (!json_object_get(worker, "minutes"))
            json_object_set_new(worker, "minutes", json_array());

        json_t *minute = group_of(json_object_get(worker, "minutes"), row, "time");
        add_up(minute, row, "requests");
        add_up(minute, row, "errors");
    }
    json_object_set_new(page, "items", workers);
    return page;
}

void traffic_stop(void)
{
    for (struct tally *tally; (tally = index_any(&tallies));)
        forget(&tally->timer);
}
