/*
 * What Workers print, and what the Host has to say about them. Only the newest is kept, in memory,
 * and never with the Version's secrets. For any thread.
 */
#pragma once

#include "apps/catalog.h"

/* `level` is debug, info, warn or error, as a literal. */
void worker_log(const struct version *version, const char *level, const char *format, ...)
    PRINTF(3, 4);
/* The same for any bytes, which may be only the start of what was printed. */
void worker_log_text(const struct version *version, const char *level, struct str text,
                     bool cut_short);
/* An error that the Host's operator should hear of too. */
void worker_alert(const struct version *version, const char *message);

/* Appends the text without the Version's secrets. */
void put_redacted(struct buf *out, const struct version *version, struct str text, bool cut_short);

/* For fibers: {"items", "next"}, with the Worker's entries on all nodes whose `seq` is past
 * `after`.
 */
json_t *logs_read(const char *worker, int64_t after);
void logs_clear(void);
