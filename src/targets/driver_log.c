#include "targets/driver_log.h"

#include "base/log.h"
#include "targets/redact.h"

enum {
    MAX_BYTES = 65536,
    MAX_LINES = 1000,
};

static void put(const struct driver_log *log, const char *message, const char *line)
{
    log_info(message, "driver", log->driver, "verb", log->verb, "operation", log->operation,
             "resource", log->resource, "line", line);
}

static void put_lines(struct driver_log *log, struct str text, bool cut_short)
{
    AUTO_BUF clean = {0};
    char *rest;

    redact_text(&clean, text, log->secrets, cut_short);
    for (size_t i = 0; i < clean.len; i++)
        if (clean.ptr[i] == '\0')
            clean.ptr[i] = ' ';
    for (char *line = strtok_r(clean.ptr, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        if (log->lines++ < MAX_LINES)
            put(log, "driver stderr", line);
    }
}

void driver_log_add(struct str bytes, void *context)
{
    struct driver_log *log = context;

    if (bytes.len > MAX_BYTES - log->bytes) {
        bytes.len = MAX_BYTES - log->bytes;
        log->overflowed = true;
    }
    log->bytes += bytes.len;
    log->pending.secret = true;

    /* A secret may span lines, so a call that has any is logged when it ends. */
    const char *newline = memrchr(bytes.ptr, '\n', bytes.len);
    if (newline && json_array_size(log->secrets) == 0) {
        size_t whole = (size_t)(newline + 1 - bytes.ptr);

        buf_add(&log->pending, bytes.ptr, whole);
        put_lines(log, buf_str(&log->pending), false);
        buf_truncate(&log->pending, 0);
        bytes = (struct str){bytes.ptr + whole, bytes.len - whole};
    }
    buf_put(&log->pending, bytes);
}

void driver_log_end(struct driver_log *log, bool cut_short)
{
    if (log->pending.len > 0)
        put_lines(log, buf_str(&log->pending), cut_short || log->overflowed);
    if (log->overflowed || log->lines > MAX_LINES)
        put(log, "driver stderr past 64 KiB or 1000 lines was dropped", NULL);
    buf_free(&log->pending);
}
