/* A connection's settings, the Host's own statements on it, and what SQLite's errors mean. */
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "store/sqlite/sqlite.h"
#include "targets/sql/internal.h"

#include <inttypes.h>

enum {
    LOCK_WAIT_MILLISECONDS = 1000, /* only another process can hold a lock */
    MAX_RECORD_BYTES = 16 << 20,
    MAX_PATTERN_BYTES = 1000, /* LIKE takes the product of two lengths, and cannot be interrupted */
    MAX_TRIGGER_DEPTH = 100,
    CHECKPOINT_COMMITS = 50,
    CHECKPOINT_PAGES = 1000,
};

/* The checkpoint syncs whatever a killed process had written to the log and not yet synced. */
static const char settings[] = "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = FULL;"
                               "PRAGMA foreign_keys = ON;"
                               "PRAGMA secure_delete = FAST;"
                               "PRAGMA temp_store = MEMORY;"
                               "PRAGMA cell_size_check = ON;"
                               "PRAGMA journal_size_limit = 8388608;"
                               "PRAGMA wal_checkpoint(PASSIVE);";

static const char *const step_texts[STEP_COUNT] = {
    [STEP_BEGIN] = "BEGIN",           [STEP_COMMIT] = "COMMIT",
    [STEP_ROLLBACK] = "ROLLBACK",     [STEP_SAVE] = "SAVEPOINT call",
    [STEP_UNDO] = "ROLLBACK TO call", [STEP_RELEASE] = "RELEASE call",
};

int db_fail(struct db_failure *failure, enum db_fault fault, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    error_vset(&failure->error, format, args);
    va_end(args);
    failure->fault = fault;
    return -1;
}

int db_unavailable(struct db_failure *failure, const struct error *cause)
{
    log_error("cannot use a database", "error", cause->message);
    return db_fail(failure, DB_UNAVAILABLE,
                   "the database cannot be used; the Host's log has the cause");
}

int db_failed(struct database *database, int code, struct db_failure *failure)
{
    const char *message = sqlite3_errmsg(database->handle);
    struct error cause;

    if (database->policy.refusal)
        return db_fail(failure, DB_BAD_SQL, "%s", database->policy.refusal);
    switch (code & 0xff) {
    case SQLITE_INTERRUPT:
    case SQLITE_NOMEM:
        if (guard_check(database, failure) < 0)
            return -1;
        return db_fail(failure, DB_EXHAUSTED,
                       "the SQL needs more than its limit of %" PRId64
                       " MiB of memory (databases.memoryMiB)",
                       database->limits.memory_bytes >> 20);
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
        return db_fail(failure, DB_CONSTRAINT, "%s", message);
    case SQLITE_BUSY:
        return db_fail(failure, DB_BUSY, "another process has locked the database");
    case SQLITE_FULL:
        return db_fail(failure, DB_FULL,
                       "the disk is full, or the database has reached its limit of %" PRId64
                       " MiB (databases.sizeMiB)",
                       database->limits.size_bytes >> 20);
    case SQLITE_IOERR:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PROTOCOL:
        /* A tenant brings this one about by letting a full-text index and its table differ. */
        if (code == SQLITE_CORRUPT_VTAB)
            return db_fail(failure, DB_BAD_SQL, "a virtual table does not match its content");
        error_set(&cause, "%s: %s", database->path, message);
        return db_unavailable(failure, &cause);
    default:
        return db_fail(failure, DB_BAD_SQL, "%s", message);
    }
}

int db_exec(struct database *database, const char *sql, struct db_failure *failure)
{
    int code = sqlite3_exec(database->handle, sql, NULL, NULL, NULL);

    return code == SQLITE_OK ? 0 : db_failed(database, code, failure);
}

sqlite3_stmt *db_prepare(struct database *database, const char *sql, struct db_failure *failure)
{
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL);

    if (code != SQLITE_OK)
        db_failed(database, code, failure);
    return statement;
}

int db_step(struct database *database, enum db_step step, struct db_failure *failure)
{
    sqlite3_stmt **statement = &database->steps[step];

    if (!*statement)
        *statement = db_prepare(database, step_texts[step], failure);
    if (!*statement)
        return -1;
    sqlite3_step(*statement);

    int code = sqlite3_reset(*statement);
    return code == SQLITE_OK ? 0 : db_failed(database, code, failure);
}

void db_rollback(struct database *database)
{
    struct db_failure ignored;

    if (database->handle && !sqlite3_get_autocommit(database->handle) &&
        db_step(database, STEP_ROLLBACK, &ignored) < 0)
        db_close(database);
}

bool db_has_deferred_violations(struct database *database)
{
    int any = 0, most;

    sqlite3_db_status(database->handle, SQLITE_DBSTATUS_DEFERRED_FKS, &any, &most, 0);
    return any != 0;
}

int db_commit(struct database *database, struct db_failure *failure)
{
    if (db_step(database, STEP_COMMIT, failure) == 0)
        return 0;
    /* After a failed sync, the log may hold the commit all the same. Opening it again decides. */
    if (failure->fault == DB_UNAVAILABLE) {
        failure->fault = DB_UNCERTAIN;
        db_close(database);
    }
    db_rollback(database);
    return -1;
}

int db_connect(sqlite3 **out, const char *path)
{
    AUTO_FREE char *plain = sqlite_plain_path(path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    int code = sqlite3_open_v2(plain, out, flags, NULL);

    if (code != SQLITE_OK)
        return code;
    sqlite3_busy_timeout(*out, LOCK_WAIT_MILLISECONDS);
    sqlite3_db_config(*out, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(*out, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_db_config(*out, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    return SQLITE_OK;
}

/* 0 if there is no row. */
static int read_number(struct database *database, const char *sql, int *out,
                       struct db_failure *failure)
{
    AUTO_STATEMENT statement = db_prepare(database, sql, failure);

    if (!statement)
        return -1;

    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return db_failed(database, code, failure);
    *out = code == SQLITE_ROW ? sqlite3_column_int(statement, 0) : 0;
    return 0;
}

/*
 * After a checkpoint the log is written from its start again, and syncing bytes that replace others
 * takes far less than syncing a file that has grown. So small commits get one early.
 */
static int checkpoint_if_due(void *context, sqlite3 *handle, const char *schema, int pages)
{
    struct database *database = context;

    if (++database->commits >= CHECKPOINT_COMMITS || pages >= CHECKPOINT_PAGES) {
        database->commits = 0;
        sqlite3_wal_checkpoint(handle, schema); /* the commit stands even if this fails */
    }
    return SQLITE_OK;
}

static int configure(struct database *database, struct db_failure *failure)
{
    int id = 0;
    struct error cause;

    if (db_check_log(database->handle, database->path, &cause) < 0)
        return db_unavailable(failure, &cause);
    /* SQLite would take a file that has lost its content for a new database. */
    if (read_number(database, "PRAGMA application_id", &id, failure) < 0)
        return -1;
    if (id != DB_APPLICATION_ID) {
        error_set(&cause, "%s is not a database that Tako made", database->path);
        return db_unavailable(failure, &cause);
    }
    if (db_exec(database, settings, failure) < 0 ||
        read_number(database, "SELECT rootpage FROM sqlite_schema WHERE name = '" LEDGER "'",
                    &database->ledger_page, failure) < 0)
        return -1;
    /* SQLite syncs the name of a new log too, but ignores a failure of that. */
    if (file_sync_name(database->path, &cause) < 0)
        return db_unavailable(failure, &cause);

    sqlite3_limit(database->handle, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(database->handle, SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES);
    sqlite3_limit(database->handle, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES);
    sqlite3_limit(database->handle, SQLITE_LIMIT_TRIGGER_DEPTH, MAX_TRIGGER_DEPTH);
    sqlite3_wal_hook(database->handle, checkpoint_if_due, database);
    guard_install(database);

    int code = functions_install(database);
    if (code == SQLITE_OK)
        code = policy_install(database);
    if (code != SQLITE_OK)
        return db_failed(database, code, failure);

    AUTO_FREE char *size =
        xasprintf("PRAGMA max_page_count = %" PRId64, database->limits.size_bytes / DB_PAGE_BYTES);
    return db_exec(database, size, failure);
}

int db_open(struct database *database, struct db_failure *failure)
{
    struct error cause;
    int moved = 0;

    if (guard_check(database, failure) < 0)
        return -1;
    /* With a write-ahead log, SQLite would go on committing to a file that has been removed. */
    if (database->handle)
        sqlite3_file_control(database->handle, NULL, SQLITE_FCNTL_HAS_MOVED, &moved);
    if (database->handle && !moved)
        return 0;
    db_close(database);
    if (db_exists(database->path, &cause) == 0)
        return db_fail(failure, DB_UNAVAILABLE, "the database's file is missing");

    int code = db_connect(&database->handle, database->path);
    if (code != SQLITE_OK)
        db_failed(database, code, failure);
    else if (configure(database, failure) == 0)
        return 0;
    db_close(database);
    return -1;
}

struct database *db_new(const char *path, const struct db_limits *limits)
{
    struct database *database = xcalloc(1, sizeof *database);

    database->path = xstrdup(path);
    database->limits = *limits;
    database->guard.deadline = NEVER;
    return database;
}

void db_close(struct database *database)
{
    statements_forget(database);
    for (size_t i = 0; i < STEP_COUNT; i++)
        sqlite3_finalize(TAKE(database->steps[i]));
    sqlite3_close(TAKE(database->handle));
}

void db_free(struct database *database)
{
    if (!database)
        return;
    db_close(database);
    free(database->path);
    free(database);
}
