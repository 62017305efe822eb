/*
 * The Host's durable state, and the transactions on it.
 *
 * 1. A write is acknowledged only after its commit is synced.
 * 2. One writer runs every waiting job in one transaction, so that they share a sync. A job that
 *    refuses its request must therefore do so before its first change.
 * 3. A failure is sticky. After one, statements do nothing and find nothing, and the transaction
 *    ends as failed whatever its code concluded. So no caller checks a statement's result.
 * 4. Reads have connections of their own, and never wait for the writer.
 * 5. What a statement returns lives in the pool that its job or reader supplied.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct store;
struct txn;

enum store_result {
    STORE_OK,
    STORE_UNAVAILABLE, /* the disk is full or the database away; a write may yet prove durable */
    STORE_BROKEN,      /* the data or our SQL is wrong; trying again will not help */
};

struct job {
    struct job *next;
    struct pool *pool;
    /* These run on one of the store's threads. `run` is left out if its batch has failed. */
    void (*foresee)(struct job *job, struct txn *txn); /* before the batch; may be NULL */
    void (*run)(struct job *job, struct txn *txn);
    void (*done)(struct job *job, enum store_result result);
};

struct store_stats {
    uint64_t commits, jobs, failures, commit_microseconds;
    bool writable; /* false from a failed write until one succeeds, and while a server is silent */
};

#define STORE_FILE "tako.db"

struct store_options {
    const char *folder;
    const char *url; /* PostgreSQL's; NULL for SQLite in the folder */
    int64_t lease_seconds;
    const char *if_missing; /* why no store may be created; NULL if one may */
};

/* Whether it is a PostgreSQL URL, and no error could quote a part of its password. */
bool store_url_is_sound(const char *url);
/* A sound URL, with PGPASSWORD moved into it from the environment, which drivers inherit. */
const char *store_url_take_password(struct pool *pool, const char *url);
/* The same server and database, with no password of any kind. */
const char *store_url_without_secrets(struct pool *pool, const char *url);

/* Opens or creates the store, and migrates an older format. The options are borrowed. */
struct store *store_open(const struct store_options *options, struct error *error);
/* Whether it is a server, which other nodes may use too. */
bool store_is_shared(const struct store *store);
/* Finishes the jobs that were submitted. */
void store_close(struct store *store);

/* From now on, `run` begins the writer's first transaction on each connection to a server. */
void store_on_connect(struct store *store, void (*run)(struct txn *txn, void *context),
                      void *context);

void store_submit(struct store *store, struct job *job);
/* Submits `run` and waits for its commit. */
enum store_result store_write(struct store *store, struct pool *pool,
                              void (*run)(struct txn *txn, void *context), void *context);

/* Its statements all see one moment, after every write that has been acknowledged. */
struct txn *store_read_begin(struct store *store, struct pool *pool);
enum store_result store_read_end(struct store *store, struct txn *txn);
/* Runs it on another thread. Short ones go in batches, like writes, and only to a shared store. */
void store_submit_read(struct store *store, struct job *job, bool is_long);

struct pool *txn_pool(const struct txn *txn);
void txn_use_pool(struct txn *txn, struct pool *pool);
/* For code that acts outside the store on what it has read. */
bool txn_has_failed(const struct txn *txn);
/* Fails the transaction as STORE_BROKEN, for stored data that cannot be right. */
void txn_break(struct txn *txn, const char *cause);

struct store_stats store_stats(struct store *store);
