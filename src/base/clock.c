#include "base/clock.h"

#include <ctype.h>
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

bool time_parse(struct str text, int64_t *out)
{
    static const char form[] = "0000-00-00T00:00:00";
    struct tm parts = {0}, zone = {0};

    for (size_t i = 0; i < strlen(form); i++)
        if (i >= text.len || (form[i] == '0' ? !isdigit((unsigned char)text.ptr[i])
                                             : toupper((unsigned char)text.ptr[i]) != form[i]))
            return false;
    if (strptime(text.ptr, "%F", &parts) != text.ptr + 10 ||
        strptime(text.ptr + 11, "%T", &parts) != text.ptr + 19 || parts.tm_sec > 60)
        return false;

    const char *rest = text.ptr + strlen(form);
    if (*rest == '.' && isdigit((unsigned char)rest[1]))
        rest += 1 + strspn(rest + 1, "0123456789");
    size_t left = (size_t)(text.ptr + text.len - rest);
    bool utc = left == 1 && toupper((unsigned char)*rest) == 'Z';
    if (!utc && !(left == 6 && (*rest == '+' || *rest == '-') && isdigit((unsigned char)rest[1]) &&
                  isdigit((unsigned char)rest[4]) && rest[3] == ':' &&
                  strptime(rest + 1, "%R", &zone) == rest + 6))
        return false;

    int day = parts.tm_mday, seconds = parts.tm_sec;
    parts.tm_sec = 0; /* so that a leap second stays in its day */
    *out = timegm(&parts) + seconds - (*rest == '-' ? -60 : 60) * (zone.tm_hour * 60 + zone.tm_min);
    return parts.tm_mday == day;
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
