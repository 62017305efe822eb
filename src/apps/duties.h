/*
 * Durable timers: the one way in which queues, cron, alarms and Workflows get their turn.
 *
 * 1. A duty has a kind, an owner (a Resource's UID) and a name, and at most one next time.
 * 2. Once that comes, a run is owed, until a commit has duty_end(). A run that returns without one,
 *    or whose node is lost, is repeated. The next time is apart from this, and waits for it.
 * 3. A duty runs on one node at a time, as far as the store knows. So what a run commits must rest
 *    on duty_stands().
 * 4. A waiting duty is only a row. No owner's backlog holds up another's, and no Space's runs
 *    fill a node.
 *
 * Times are clock_now()'s, with 0 for none. A function with a transaction is for any thread.
 */
#pragma once

#include "apps/apps.h"

struct duty {
    const struct duty_kind *kind;
    const char *owner;
    struct str name;  /* a NUL follows it */
    int64_t due;      /* when this run was first due */
    int64_t attempts; /* 1 for the first */
    int64_t retry_at; /* for a run that does not end; a growing pause unless it sets this */
    struct pool pool;

    const char *space; /* its owner's */
    int64_t claim;
    struct fiber *fiber;
    LIST_ENTRY(duty) link;
};

struct duty_kind {
    const char *name;
    unsigned at_once, at_once_per_owner; /* on one node */
    void (*run)(struct duty *duty);      /* a fiber, which is cancelled when the Host stops */
};

/* In a write: replaces the next time. */
void duty_set(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name,
              int64_t next);
/* The same, unless there is an earlier one. */
void duty_advance(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name,
                  int64_t next);
/* In a write: the owner's runs that keep failing are repeated now, and their pauses start over. */
void duties_hasten(struct txn *txn, const struct duty_kind *kind, const char *owner);
int64_t duty_next(struct txn *txn, const struct duty_kind *kind, const char *owner,
                  struct str name);

bool duty_stands(struct txn *txn, const struct duty *duty);
/* In a write. Does nothing unless it stands. */
void duty_end(struct txn *txn, const struct duty *duty);
/* For its run: a commit of only that, which outwaits a store that is away. */
void duty_finish(struct duty *duty);
/* In a write: removes it with any run that is owed, which then no longer stands. */
void duty_drop(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name);

/* For fibers: cancels the owner's runs on every node, and waits. False unless all confirm it. */
bool duties_halt(const char *owner);

void duties_start(void);
void duties_stop(void);
void duties_hear(int64_t form);
