/* Cron expressions as WorkerCronTrigger has them: five fields of numbers, in UTC. */
#pragma once

#include "base/error.h"
#include "base/str.h"

enum cron_field {
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_FIELDS
};

struct schedule {
    uint64_t values[CRON_FIELDS]; /* a bit for each that matches */
    bool either_day;              /* neither field of days is a lone star */
};

int schedule_parse(struct schedule *out, struct str text, struct error *error);
/* The first match later than `after`, in milliseconds since 1970; 0 if there is none. */
int64_t schedule_next(const struct schedule *schedule, int64_t after);
