#include "base/log.h"

#include "base/clock.h"
#include "base/json.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATIENCE_MILLISECONDS = 1000
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int64_t dropped; /* lines since the last that was written */
static bool mid_line;

/* A reader that has stopped must not stop the program: after one wait, lines are dropped. */
static bool write_patiently(struct str text)
{
    for (size_t at = 0; at < text.len;) {
        struct pollfd reader = {STDERR_FILENO, POLLOUT, 0};

        if (TEMP_FAILURE_RETRY(poll(&reader, 1, dropped ? 0 : PATIENCE_MILLISECONDS)) <= 0)
            return false;
        ssize_t wrote = write(STDERR_FILENO, text.ptr + at, MIN(text.len - at, PIPE_BUF));
        if (wrote <= 0)
            return false;
        at += (size_t)wrote;
        mid_line = text.ptr[at - 1] != '\n';
    }
    return true;
}

static void emit(struct buf *line)
{
    pthread_mutex_lock(&mutex);
    if (dropped) {
        buf_puts(line, ",\"droppedBefore\":");
        buf_put_int(line, dropped);
    }
    buf_puts(line, "}\n");
    bool written = (!mid_line || write_patiently(STR("\n"))) && write_patiently(buf_str(line));
    dropped = written ? 0 : dropped + 1;
    pthread_mutex_unlock(&mutex);
}

void log_line(const char *level, const char *message, ...)
{
    AUTO_BUF line = {0};
    va_list args;

    buf_puts(&line, "{\"time\":\"");
    clock_format(&line, clock_now());
    buf_printf(&line, "\",\"level\":\"%s\",\"message\":", level);
    json_write_string(&line, str_of(message));
    va_start(args, message);
    for (const char *key; (key = va_arg(args, const char *));) {
        const char *value = va_arg(args, const char *);

        if (!value)
            continue;
        buf_printf(&line, ",\"%s\":", key);
        json_write_string(&line, str_of(value));
    }
    va_end(args);
    emit(&line);
}
