#include "apps/cron/schedule.h"

#include <time.h>

enum {
    MINUTES_A_DAY = 24 * 60,
    LONGEST_GAP_DAYS = 8 * 366 /* from 29 February 2096 to the next */
};

static const struct field {
    const char *name;
    int min, max;
} fields[CRON_FIELDS] = {
    {"minute", 0, 59}, {"hour", 0, 23},       {"day of month", 1, 31},
    {"month", 1, 12},  {"day of week", 0, 6},
};

/* Returns what is before the first separator, and leaves what is after it, or a NULL `ptr`. */
static struct str cut(struct str *rest, char separator)
{
    struct str whole = *rest;
    const char *at = memchr(whole.ptr, separator, whole.len);
    size_t len = at ? (size_t)(at - whole.ptr) : whole.len;

    *rest = at ? (struct str){at + 1, whole.len - len - 1} : (struct str){0};
    return (struct str){whole.ptr, len};
}

static int parse_value(int64_t *out, struct str text, const struct field *field,
                       struct error *error)
{
    if (str_to_uint(text, field->max, out) && *out >= field->min)
        return 0;
    return error_set(error, "the %s must be * or a number from %d to %d, not \"%.*s\"", field->name,
                     field->min, field->max, (int)text.len, text.ptr);
}

static int parse_element(uint64_t *values, struct str text, const struct field *field,
                         struct error *error)
{
    struct str stride = text, end = cut(&stride, '/');
    int64_t low = field->min, high = field->max, step = 1;
    int width = field->max - field->min + 1;

    if (!str_equal(end, STR("*"))) {
        struct str start = cut(&end, '-');

        if (parse_value(&low, start, field, error) < 0 ||
            parse_value(&high, end.ptr ? end : start, field, error) < 0)
            return -1;
        if (stride.ptr && !end.ptr)
            return error_set(error, "a step of the %s must follow * or a range, as in %d-%d/2",
                             field->name, (int)low, field->max);
        if (low > high)
            return error_set(error, "the %s has the range %d-%d, which runs backwards", field->name,
                             (int)low, (int)high);
    }
    if (stride.ptr && (!str_to_uint(stride, width, &step) || step == 0))
        return error_set(error, "a step of the %s must be from 1 to %d, not \"%.*s\"", field->name,
                         width, (int)stride.len, stride.ptr);
    for (int64_t value = low; value <= high; value += step)
        *values |= UINT64_C(1) << value;
    return 0;
}

int schedule_parse(struct schedule *out, struct str text, struct error *error)
{
    struct str parts[CRON_FIELDS];
    struct schedule schedule = {0};

    for (int i = 0; i < CRON_FIELDS; i++) {
        parts[i] = text.ptr ? cut(&text, ' ') : text;
        if (parts[i].len == 0 || (i == CRON_FIELDS - 1 && text.ptr))
            return error_set(error, "there must be five fields with one space between each: "
                                    "minute, hour, day of month, month and day of week");
    }
    schedule.either_day =
        !str_equal(parts[CRON_DAY], STR("*")) && !str_equal(parts[CRON_WEEKDAY], STR("*"));
    for (int i = 0; i < CRON_FIELDS; i++)
        while (parts[i].ptr)
            if (parse_element(&schedule.values[i], cut(&parts[i], ','), &fields[i], error) < 0)
                return -1;
    *out = schedule;
    return 0;
}

static bool has(const struct schedule *schedule, enum cron_field field, int64_t value)
{
    return schedule->values[field] >> value & 1;
}

static bool matches_day(const struct schedule *schedule, int64_t day)
{
    time_t seconds = day * MINUTES_A_DAY * 60;
    struct tm date;

    gmtime_r(&seconds, &date);

    bool by_date = has(schedule, CRON_DAY, date.tm_mday);
    bool by_weekday = has(schedule, CRON_WEEKDAY, date.tm_wday);
    return has(schedule, CRON_MONTH, date.tm_mon + 1) &&
           (schedule->either_day ? by_date || by_weekday : by_date && by_weekday);
}

int64_t schedule_next(const struct schedule *schedule, int64_t after)
{
    int64_t first = after / 60000 + 1, today = first / MINUTES_A_DAY;

    for (int64_t day = today; day <= today + LONGEST_GAP_DAYS; day++) {
        if (!matches_day(schedule, day))
            continue;
        for (int64_t at = day == today ? first % MINUTES_A_DAY : 0; at < MINUTES_A_DAY; at++)
            if (has(schedule, CRON_HOUR, at / 60) && has(schedule, CRON_MINUTE, at % 60))
                return (day * MINUTES_A_DAY + at) * 60000;
    }
    return 0;
}
