/* Cron: the next match is a match, and none lies just before it. */
#include "apps/cron/schedule.h"
#include "fuzz.h"

#include <time.h>

enum {
    MINUTE = 60000,
    MINUTES_SEARCHED = 90
};

void fuzz_start(void)
{
    seed(STR("* * * * *"));
    seed(STR("0 0 29 2 *"));
    seed(STR("0 0 31 2,4 *"));
    seed(STR("*/15 1-23/2,4 1,15 1-12 0-6/3"));
}

static bool matches(const struct schedule *schedule, int64_t time)
{
    const uint64_t *values = schedule->values;
    struct tm date;

    gmtime_r(&(time_t){time / 1000}, &date);
    int days = (int)(values[CRON_DAY] >> date.tm_mday & 1) +
               (int)(values[CRON_WEEKDAY] >> date.tm_wday & 1);
    return values[CRON_MINUTE] >> date.tm_min & values[CRON_HOUR] >> date.tm_hour &
               values[CRON_MONTH] >> (date.tm_mon + 1) & 1 &&
           days >= (schedule->either_day ? 1 : 2);
}

void fuzz_one(struct str input)
{
    struct schedule schedule;

    if (schedule_parse(&schedule, input, &(struct error){0}) < 0)
        return;
    int64_t after = (int64_t)hash_of(input) * 1000, next = schedule_next(&schedule, after);

    assert(!next || (next > after && next % MINUTE == 0 && matches(&schedule, next)));
    for (int64_t i = 1; i <= MINUTES_SEARCHED; i++) {
        int64_t early = (after / MINUTE + i) * MINUTE, late = next - i * MINUTE;

        assert((next && early >= next) || !matches(&schedule, early));
        assert(late <= after || !matches(&schedule, late));
    }
}
