#include "base/error.h"
#include "base/str.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Ends what does not fit with "...", between two characters. Returns where the NUL is. */
static char *put_fitted(char *out, struct str text, size_t room)
{
    if (text.len <= room)
        return stpcpy(out, text.ptr);
    return stpcpy(mempcpy(out, text.ptr, utf8_fit(text, room - strlen("..."))), "...");
}

/* A long context, such as a path, gives way to the cause. */
static void compose(struct error *error, const char *cause, const char *format, va_list args)
{
    const size_t room = sizeof error->message - 1;
    char context[sizeof error->message + 1];
    size_t kept = *cause ? MIN(strlen(": ") + strlen(cause), room / 2) : 0;
    struct error next;

    vsnprintf(context, sizeof context, format, args);
    char *end = put_fitted(next.message, str_of(context), room - kept);
    if (*cause) {
        end = stpcpy(end, ": ");
        put_fitted(end, str_of(cause), room - (size_t)(end - next.message));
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
