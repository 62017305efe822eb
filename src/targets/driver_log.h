/* Carries one call's stderr to the log: a line at a time, bounded, and without its secrets. */
#pragma once

#include "base/json.h"

/* The caller sets the first five, and zeroes the rest. */
struct driver_log {
    const char *driver, *verb;
    const char *operation, *resource; /* may be NULL */
    const json_t *secrets;
    struct buf pending;
    size_t bytes, lines;
    bool overflowed;
};

/* `context` is the struct driver_log. */
void driver_log_add(struct str bytes, void *context);
/* Logs and frees what is left. `cut_short` if the process was stopped, perhaps within a word. */
void driver_log_end(struct driver_log *log, bool cut_short);
