/*
 * What Workers print, and what the Host has to say about them. Only the newest is kept, in memory,
 * and never with the Version's secrets. For fibers.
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

/*
 * Between these two, the search for the Version's secrets is kept ready. It is many times their
 * size, but to make it for each line would let one Worker's printing hold up every application.
 */
void worker_log_hold(struct version *version);
void worker_log_release(struct version *version);

/* Appends the text without the Version's secrets. */
void put_redacted(struct buf *out, const struct version *version, struct str text, bool cut_short);

/* {"items", "next"}, with the Worker's entries on all nodes whose `seq` is past `after`. */
json_t *logs_read(const char *worker, int64_t after);
void logs_clear(void);
