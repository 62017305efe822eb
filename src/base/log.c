#include "base/log.h"

#include "base/clock.h"
#include "base/json.h"

#include <stdarg.h>
#include <stdio.h>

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
    buf_puts(&line, "}\n");
    fwrite(line.ptr, 1, line.len, stderr);
}
