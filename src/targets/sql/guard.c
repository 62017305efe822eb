/*
 * The time and memory limits. SQLite's own heap limit is one for the whole process, where a tenant
 * could starve the Host's store, so its allocator is wrapped with an allowance for each thread.
 */
#include "base/clock.h"
#include "targets/sql/internal.h"

#include <inttypes.h>
#include <stdatomic.h>

enum {
    STEPS_BETWEEN_LOOKS = 500,
    /* SQLite looks at the clock only where a program jumps, so large values must look too. */
    LARGE_BYTES = 65536,
};

static sqlite3_mem_methods plain;
static atomic_bool stopping;
static _Thread_local const struct guard *guarded;
static _Thread_local int64_t allowance;

static bool must_end(const struct guard *guard)
{
    return guard->deadline != NEVER && (stopping || clock_steady() >= guard->deadline);
}

static bool may_take(int bytes)
{
    return bytes <= 0 || (bytes <= allowance && (bytes < LARGE_BYTES || !must_end(guarded)));
}

/* By its real size, which is what freeing it gives back. */
static void *charge(void *block, int before)
{
    if (block)
        allowance -= plain.xSize(block) - before;
    return block;
}

static void *guarded_malloc(int bytes)
{
    if (!guarded)
        return plain.xMalloc(bytes);
    return may_take(bytes) ? charge(plain.xMalloc(bytes), 0) : NULL;
}

static void *guarded_realloc(void *old, int bytes)
{
    if (!guarded)
        return plain.xRealloc(old, bytes);

    int before = plain.xSize(old);
    return may_take(bytes - before) ? charge(plain.xRealloc(old, bytes), before) : NULL;
}

static void guarded_free(void *pointer)
{
    if (guarded)
        allowance += plain.xSize(pointer);
    plain.xFree(pointer);
}

/* SQLite takes an allocator only before its first use. */
__attribute__((constructor)) static void wrap_allocator(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);

    sqlite3_mem_methods wrapped = plain;
    wrapped.xMalloc = guarded_malloc;
    wrapped.xRealloc = guarded_realloc;
    wrapped.xFree = guarded_free;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &wrapped);
}

static int on_progress(void *guard)
{
    return must_end(guard);
}

void guard_install(struct database *database)
{
    sqlite3_progress_handler(database->handle, STEPS_BETWEEN_LOOKS, on_progress, &database->guard);
}

void guard_begin(struct database *database, int64_t milliseconds)
{
    database->guard = (struct guard){
        .milliseconds = milliseconds,
        .deadline = clock_steady() + milliseconds,
        .changes_before = sqlite3_total_changes64(database->handle),
    };
    sqlite3_set_last_insert_rowid(database->handle, 0);
    guarded = &database->guard;
    allowance = database->limits.memory_bytes;
}

void guard_end(struct database *database)
{
    database->guard.deadline = NEVER;
    guarded = NULL;
}

int guard_check(const struct database *database, struct db_failure *failure)
{
    if (stopping)
        return db_fail(failure, DB_UNCERTAIN, "the Host is stopping");
    if (!must_end(&database->guard))
        return 0;
    return db_fail(failure, DB_EXHAUSTED, "the SQL ran past its time limit of %" PRId64 " ms",
                   database->guard.milliseconds);
}

void db_stop_all(void)
{
    stopping = true;
}
