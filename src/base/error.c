#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void compose(struct error *error, const char *cause, const char *format, va_list args)
{
    struct error next;
    size_t len = (size_t)vsnprintf(next.message, sizeof next.message, format, args);

    if (*cause && len + 3 < sizeof next.message) {
        strcpy(next.message + len, ": ");
        strncat(next.message, cause, sizeof next.message - len - 3);
    }
    *error = next;
}

int error_vset(struct error *error, const char *format, va_list args)
{
    compose(error, "", format, args);
    return -1;
}

int error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(error, "", format, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list args;

    va_start(args, format);
    compose(error, strerror(number), format, args);
    va_end(args);
    errno = number;
    return -1;
}

int error_prefix(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(error, error->message, format, args);
    va_end(args);
    return -1;
}
