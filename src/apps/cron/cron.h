/*
 * Cron triggers. Each has up to two duties.
 *
 * 1. Its schedule is named by the expression, and due at the next match. One commit records that
 *    match or skips it, and sets the one after. So no match is recorded twice.
 * 2. A recorded match is a run, named by its Worker and expression, and due at the match's time. It
 *    is owed until the handler has been called, whatever becomes of the trigger.
 */
#pragma once

#include "apps/duties.h"

/* In a write, for a valid expression. Returns the trigger's `observed`. */
json_t *cron_register(struct txn *txn, const char *trigger, struct str expression);
void cron_unregister(struct txn *txn, const char *trigger, struct str expression);

enum match_end {
    MATCH_SUCCEEDED,
    MATCH_FAILED,
    MATCH_SKIPPED,
    MATCH_END_COUNT
};

/* On this node. For any thread. */
extern _Atomic uint64_t match_ends[MATCH_END_COUNT];
extern const char *const match_end_names[MATCH_END_COUNT];
