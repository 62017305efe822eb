/* What the files of this folder share. */
#pragma once

#include "targets/sql/database.h"

#include <sqlite3.h>

#define LEDGER "_tako_migrations"
#define LEDGER_DEFINITION                                                                          \
    LEDGER " (position INTEGER PRIMARY KEY, path TEXT NOT NULL, sha256 TEXT NOT NULL, "            \
           "applied_at TEXT NOT NULL, applied_by TEXT NOT NULL)"

enum {
    DB_APPLICATION_ID = 0x54616b6f, /* "Tako" */
    DB_PAGE_BYTES = 4096,
    DB_CACHED_STATEMENTS = 32,
};

/* In SQLite's grammar, a statement's first word says which it is. */
enum statement_kind {
    KIND_OTHER,
    KIND_ROWS,
    KIND_EXPLAIN,
    KIND_CREATE,  /* and ANALYZE and REINDEX */
    KIND_RESHAPE, /* ALTER and DROP, for which SQLite itself reads the catalog */
    KIND_PRAGMA,
};

/* What the authorizer goes by. While it is off, the SQL is the Host's own. */
struct policy {
    bool on;
    unsigned rights;
    enum statement_kind kind;
    const char *refusal;
    char *dropped; /* the table that the statement drops, if any */
};

/* The limits of the call or script that is running. */
struct guard {
    int64_t milliseconds, deadline; /* the deadline is NEVER while there is none */
    int64_t changes_before;
    bool has_written;
    bool has_ended_write;    /* a whole statement, even if it changed no row */
    bool has_dropped_parent; /* so references_check() is owed */
};

struct cached_statement {
    sqlite3_stmt *statement;
    char *text;
    size_t len;
    unsigned rights;
    uint64_t used;
};

/* The Host's own statements that every call needs. */
enum db_step {
    STEP_BEGIN,
    STEP_COMMIT,
    STEP_ROLLBACK,
    STEP_SAVE,
    STEP_UNDO,
    STEP_RELEASE,
    STEP_COUNT
};

struct database {
    char *path;
    struct db_limits limits;
    sqlite3 *handle; /* NULL while it is closed */
    int ledger_page;
    int commits; /* since the last checkpoint */
    struct policy policy;
    struct guard guard;
    sqlite3_stmt *steps[STEP_COUNT];
    struct cached_statement cache[DB_CACHED_STATEMENTS];
    uint64_t uses;
};

static inline void finalize_pointer(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#define AUTO_STATEMENT CLEANUP(finalize_pointer) sqlite3_stmt *

static inline const char *column_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

/* connection.c */

/* Never creates it. The handle is to be closed whatever this returns. */
int db_connect(sqlite3 **out, const char *path);
/* Before the first statement, since SQLite would replay any log that it finds beside the file. */
int db_check_log(sqlite3 *handle, const char *path, struct error *error);
int db_open(struct database *database, struct db_failure *failure);
/* Explains the code that SQLite has just returned, and returns -1. */
int db_failed(struct database *database, int code, struct db_failure *failure);
/* For the Host's own SQL. */
int db_exec(struct database *database, const char *sql, struct db_failure *failure);
sqlite3_stmt *db_prepare(struct database *database, const char *sql, struct db_failure *failure);
int db_step(struct database *database, enum db_step step, struct db_failure *failure);
/* Leaves no transaction open, even if it fails. */
int db_commit(struct database *database, struct db_failure *failure);
void db_rollback(struct database *database);
bool db_has_deferred_violations(struct database *database);

/* guard.c */

void guard_install(struct database *database);
void guard_begin(struct database *database, int64_t milliseconds);
void guard_end(struct database *database);
/* Fails if the Host is stopping or the time is up. */
int guard_check(const struct database *database, struct db_failure *failure);

/* functions.c */

int functions_install(struct database *database);

/* words.c */

/* Past white space and comments. */
const char *skip_blank(const char *text);
/* Moves past a keyword or a sign, if it is what comes next. */
bool take_word(const char **text, const char *word);
enum statement_kind statement_kind(const char *text);

/* policy.c */

int policy_install(struct database *database);
/*
 * Compiles the statement that `*text` starts with, if the rights allow it, and moves past it. The
 * policy then stays on for its steps, until policy_lift().
 */
sqlite3_stmt *policy_prepare(struct database *database, const char **text, unsigned rights,
                             struct db_failure *failure);
/* For a statement that has been compiled before. */
void policy_impose(struct database *database, unsigned rights, enum statement_kind kind);
void policy_lift(struct database *database);

/* references.c */

/* Around the steps of a statement that the policy has allowed. */
int references_suspend(struct database *database, struct db_failure *failure);
void references_resume(struct database *database);
/* Checks every foreign key, with the policy lifted. */
int references_check(struct database *database, struct db_failure *failure);

/* statement.c */

/* Runs one {"sql", "params"?} of a call, and appends its result. */
int statement_run(struct database *database, struct db_call *call, const json_t *statement);
/* Rows that the statement itself, which has just ended, inserted, updated or deleted. */
int64_t statement_changes(struct database *database, sqlite3_stmt *statement);
void statements_forget(struct database *database);
/* Fails the call if its result has grown too long. */
int result_check(struct db_call *call);

/* values.c */

/* The parameters are borrowed until the bindings are cleared. */
int values_bind(struct database *database, sqlite3_stmt *statement, const json_t *params,
                unsigned rights, struct db_failure *failure);
int value_write(struct db_call *call, sqlite3_stmt *statement, int column);
/* What the limits count of it under those rights, and the name of that unit. */
size_t text_length(struct str text, unsigned rights);
const char *text_unit(unsigned rights);

/* script.c: the parts of db_run_script(), for work that has more in its transaction. */

/* On an open database. script_end() follows, whatever this returns. */
int script_begin(struct database *database, struct db_failure *failure);
int script_run(struct database *database, struct db_script *script, struct db_failure *failure);
/* Commits if `result` is 0, and otherwise rolls back. */
int script_end(struct database *database, int result, struct db_failure *failure);

/* ledger.c */

/* db_ledger(), for inside a transaction. */
json_t *ledger_read(struct database *database, struct db_failure *failure);
/* Positions count from 1, and each is taken once. */
int ledger_append(struct database *database, size_t position, const json_t *file,
                  const char *author, struct db_failure *failure);
/* Fails unless the entries are the first of the files. `source` is what holds those. */
int ledger_check_prefix(const json_t *entries, const json_t *files, const char *source,
                        struct db_failure *failure);
