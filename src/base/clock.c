#include "base/clock.h"

#include <errno.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now(void)
{
    return read_us(CLOCK_REALTIME) / 1000;
}

int64_t clock_steady(void)
{
    return clock_steady_us() / 1000;
}

int64_t clock_steady_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

static void put_digits(char *at, int count, int value)
{
    for (; count > 0; value /= 10)
        at[--count] = (char)('0' + value % 10);
}

void clock_format(struct buf *out, int64_t time)
{
    char text[] = "0000-00-00T00:00:00.000Z";
    time_t seconds = time / 1000;
    struct tm parts;

    gmtime_r(&seconds, &parts);
    put_digits(text, 4, parts.tm_year + 1900);
    put_digits(text + 5, 2, parts.tm_mon + 1);
    put_digits(text + 8, 2, parts.tm_mday);
    put_digits(text + 11, 2, parts.tm_hour);
    put_digits(text + 14, 2, parts.tm_min);
    put_digits(text + 17, 2, parts.tm_sec);
    put_digits(text + 20, 3, (int)(time % 1000));
    buf_puts(out, text);
}

bool clock_parse_duration(int64_t *out, const char *text)
{
    static const char *const units[] = {"ms", "s", "m", "h"};
    static const int64_t scales[] = {1, 1000, 60000, 3600000};
    int64_t total = 0, count;

    for (size_t parts = 0; *text; parts++) {
        struct str digits = {text, strspn(text, "0123456789")};
        struct str letters = {text + digits.len, strcspn(text + digits.len, "0123456789")};
        int unit = str_index(letters, units, COUNT(units));

        if (parts == COUNT(units) || unit < 0 || !str_to_uint(digits, INT32_MAX, &count))
            return false;
        total += count * scales[unit];
        text = letters.ptr + letters.len;
    }
    if (total > 0)
        *out = total;
    return total > 0;
}

bool clock_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline)
{
    if (deadline == NEVER)
        return pthread_cond_wait(cond, mutex) == 0;

    struct timespec until = {deadline / 1000, deadline % 1000 * 1000000};
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}
