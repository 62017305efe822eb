/* The rows behind apps/duties.h. Times are clock_now()'s, with 0 for none. */
#pragma once

#include "base/str.h"
#include "store/store.h"

struct timer_row {
    const char *kind, *owner;
    struct str name;
    int64_t next;     /* when it is to run, after any run that is owed */
    int64_t owed;     /* when the run that has begun, and not ended, was due */
    int64_t wake;     /* when to take it; 0 while it is taken */
    int64_t node;     /* that has taken it */
    int64_t claim;    /* tells that run from every other */
    int64_t attempts; /* at the owed run */
};

/* By its kind, owner and name. */
bool store_get_timer(struct txn *txn, struct timer_row *row);
/* Removes one that has nothing next and nothing owed. */
void store_put_timer(struct txn *txn, const struct timer_row *row);
/* Up to `limit` of the kind, or of that owner's, that wake first. Returns how many. */
size_t store_first_timers(struct txn *txn, const char *kind, const char *owner, size_t limit,
                          struct timer_row *rows);
/* The first owner past `after` that has one waiting, or NULL. */
const char *store_next_timer_owner(struct txn *txn, const char *kind, const char *after);
int64_t store_count_timers(struct txn *txn, const char *kind, const char *owner);
int64_t store_count_owed_timers(struct txn *txn, const char *kind);
/* Returns how many of the owner's it removed. */
int64_t store_drop_timers(struct txn *txn, const char *kind, const char *owner, int64_t limit);
/* Has the owner's that have failed before wake by `now`, with their attempts counted anew. */
void store_hasten_timers(struct txn *txn, const char *kind, const char *owner, int64_t now);
/* Wakes those that were taken by a node that has gone. */
void store_release_orphaned_timers(struct txn *txn, int64_t this_node);
