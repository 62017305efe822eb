/*
 * Calls that share a commit.
 *
 * 1. Until a call has written something to keep, each has a transaction of its own. That call's
 *    transaction stays open, and the calls after it are savepoints in it.
 * 2. Deferred foreign keys are checked as each call ends, so the commit has none left to find.
 * 3. Some failures make SQLite roll back the whole transaction: ON CONFLICT ROLLBACK, and a write
 *    that meets a limit. Nobody has been answered yet, so the calls before that one run again and
 *    commit without it. It then runs again too, since its failure may have rested on theirs.
 */
#include "base/clock.h"
#include "targets/sql/internal.h"

enum {
    MAX_STATEMENTS = 100,
    GROUP_MILLISECONDS = 20, /* after which no more calls join, so that answers are not held up */
};

enum ending {
    ENDED_CLEAN,   /* no transaction is open */
    ENDED_PENDING, /* one is, with writes to commit */
    ENDED_SPOILED, /* earlier calls' writes are lost */
};

static int run_transaction(struct database *database, struct db_call *call, const json_t *arguments)
{
    const json_t *statements = json_object_get(arguments, "statements");
    size_t count = json_array_size(statements);

    if (count == 0 || count > MAX_STATEMENTS || json_object_size(arguments) != 1)
        return db_fail(&call->failure, DB_BAD_SHAPE,
                       "a transaction takes an array of 1 to %d statements", MAX_STATEMENTS);
    buf_puts(&call->result, "{\"results\":[");
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_putc(&call->result, ',');
        if (guard_check(database, &call->failure) < 0 ||
            statement_run(database, call, json_array_get(statements, i)) < 0)
            return error_prefix(&call->failure.error, "statement %zu", i + 1);
    }
    buf_puts(&call->result, "]}");
    return 0;
}

static int run_statements(struct database *database, struct db_call *call)
{
    struct error error;
    json_auto_t *parsed = call->text.len ? json_parse(call->text, 0, &error) : NULL;
    const json_t *arguments = parsed ? parsed : call->arguments;

    if (call->text.len && !parsed)
        return db_fail(&call->failure, DB_BAD_SQL, "the arguments: %s", error.message);
    guard_begin(database, database->limits.call_milliseconds);

    int result = call->method == DB_TRANSACTION ? run_transaction(database, call, arguments)
                                                : statement_run(database, call, arguments);
    policy_lift(database);
    if (result == 0 && database->guard.has_dropped_parent && call->method != DB_QUERY)
        result = references_check(database, &call->failure);
    guard_end(database);
    return result < 0 ? -1 : result_check(call);
}

/* Returns whether it has written something that is to be kept. */
static bool run_call(struct database *database, struct db_call *call)
{
    database->guard.has_written = false;
    if (run_statements(database, call) < 0 || call->method == DB_QUERY)
        return false;
    if (db_has_deferred_violations(database))
        db_fail(&call->failure, DB_CONSTRAINT, "FOREIGN KEY constraint failed");
    return call->failure.fault == DB_OK && database->guard.has_written;
}

static enum ending run_alone(struct database *database, struct db_call *call)
{
    if (db_step(database, STEP_BEGIN, &call->failure) == 0 && run_call(database, call))
        return ENDED_PENDING;
    db_rollback(database);
    return ENDED_CLEAN;
}

static enum ending run_beside_others(struct database *database, struct db_call *call)
{
    struct db_failure ignored;

    if (db_step(database, STEP_SAVE, &ignored) < 0)
        return ENDED_SPOILED;

    bool undo = !run_call(database, call) && database->guard.has_written;
    if (sqlite3_get_autocommit(database->handle) ||
        (undo && db_step(database, STEP_UNDO, &ignored) < 0) ||
        db_step(database, STEP_RELEASE, &ignored) < 0)
        return ENDED_SPOILED;
    return ENDED_PENDING;
}

static size_t fail_all(struct db_call *const *calls, size_t count, const struct db_failure *failure)
{
    for (size_t i = 0; i < count; i++)
        calls[i]->failure = *failure;
    return count;
}

size_t db_run_calls(struct database *database, struct db_call *const *calls, size_t count)
{
    int64_t deadline = clock_steady() + GROUP_MILLISECONDS;
    enum ending ending = ENDED_CLEAN;
    struct db_failure failure;
    size_t done = 0;

    if (db_open(database, &failure) < 0)
        return fail_all(calls, count, &failure);
    do {
        struct db_call *call = calls[done];

        call->failure.fault = DB_OK;
        buf_free(&call->result);
        ending =
            ending == ENDED_CLEAN ? run_alone(database, call) : run_beside_others(database, call);
        if (ending == ENDED_SPOILED) {
            db_rollback(database);

            /* One that has used up its time does not get it twice. */
            size_t settled = db_run_calls(database, calls, done);
            return settled + (settled == done && call->failure.fault == DB_EXHAUSTED);
        }
    } while (++done < count && database->handle && clock_steady() < deadline);

    if (ending == ENDED_CLEAN || db_commit(database, &failure) == 0)
        return done;
    /* A virtual table writes as the transaction ends, and only one call may be to blame. */
    if (done > 1 && failure.fault != DB_UNCERTAIN)
        return db_run_calls(database, calls, 1);
    return fail_all(calls, done, &failure);
}
