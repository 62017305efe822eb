/* One JSON object a line, on stderr. Values are escaped, so no text can forge a line. */
#pragma once

#include <stddef.h>

/* log_info("what happened", "key", "value", ...): values are strings; a NULL one is left out. */
#define log_info(...) log_line("info", __VA_ARGS__, NULL)
#define log_warn(...) log_line("warn", __VA_ARGS__, NULL)
#define log_error(...) log_line("error", __VA_ARGS__, NULL)

void log_line(const char *level, const char *message, ...) __attribute__((sentinel));
