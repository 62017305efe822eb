/* Time, in milliseconds. */
#pragma once

#include "base/buf.h"

#include <pthread.h>

#define NEVER INT64_MAX

/* Since 1970, for whatever is stored or shown. */
int64_t clock_now(void);
/* Since some moment, and never backwards: for durations. */
int64_t clock_steady(void);
int64_t clock_steady_us(void);

/* Appends a clock_now() time as RFC 3339: 2027-01-02T03:04:05.678Z. */
void clock_format(struct buf *out, int64_t time);
/* Reads RFC 3339, as whole seconds since 1970. A NUL must follow the text. */
bool time_parse(struct str text, int64_t *out);

#define DURATION_RULE "like 500ms, 90s, 5m or 2h"

/* Reads one or more of those, as in 1h30m, for a length above zero. */
bool clock_parse_duration(int64_t *out, const char *text);

/* Waits for a signal or for clock_steady() to reach `deadline`; false once it has. */
bool clock_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline);
