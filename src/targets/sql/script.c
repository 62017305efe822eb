/* Many statements in one transaction: a migration's file, or one that a user sends. */
#include "targets/sql/internal.h"

#define ASCII_SPACE " \t\n\v\f\r"

struct reading {
    struct database *database;
    struct db_script *script;
    const char *at;
    const char *open_begin; /* a BEGIN that has had no COMMIT yet */
    bool must_check;        /* SQLite has lost count of foreign keys' violations */
};

/* take_word() where only ASCII white space may come first. */
static bool take_bare(const char **text, const char *word)
{
    const char *start = *text + strspn(*text, ASCII_SPACE);

    if (skip_blank(start) != start || !take_word(&start, word))
        return false;
    *text = start;
    return true;
}

/* The one spelling that the Form allows. Returns the value, or -1 for any other statement. */
static int take_deferral(const char **text)
{
    static const char *const values[] = {"OFF", "ON", "FALSE", "TRUE", "0", "1"};
    const char *at = *text;

    if (!take_bare(&at, "PRAGMA") || !take_bare(&at, "defer_foreign_keys") || !take_bare(&at, "="))
        return -1;
    for (size_t i = 0; i < COUNT(values); i++) {
        if (!take_bare(&at, values[i]))
            continue;
        at += strspn(at, ASCII_SPACE);
        if (*at && *at != ';')
            break;
        *text = at;
        return (int)(i % 2);
    }
    return -1;
}

static int defer(struct reading *reading, bool on, struct db_failure *failure)
{
    /* Turning it off forgets the violations that have been deferred so far. */
    reading->must_check |= !on && db_has_deferred_violations(reading->database);
    return db_exec(reading->database,
                   on ? "PRAGMA defer_foreign_keys = ON" : "PRAGMA defer_foreign_keys = OFF",
                   failure);
}

/* Passes over what a dump has around its content. */
static bool take_frame(struct reading *reading)
{
    const char *at = reading->at, *open_begin = reading->open_begin;

    if (take_word(&at, "BEGIN")) {
        open_begin = reading->at;
        if (!take_word(&at, "DEFERRED") && !take_word(&at, "IMMEDIATE"))
            take_word(&at, "EXCLUSIVE");
    } else if (take_word(&at, "COMMIT") || take_word(&at, "END")) {
        open_begin = NULL;
    } else if (!(reading->script->rights & DB_RESTORING && take_word(&at, "PRAGMA") &&
                 take_word(&at, "foreign_keys") && take_word(&at, "=") &&
                 (take_word(&at, "OFF") || take_word(&at, "ON")))) {
        return false;
    }
    take_word(&at, "TRANSACTION");
    if (!take_word(&at, ";") && *skip_blank(at))
        return false;
    reading->at = at;
    reading->open_begin = open_begin;
    return true;
}

static int run_statement(struct reading *reading, struct db_failure *failure)
{
    struct database *database = reading->database;
    const char *next = reading->at;
    AUTO_STATEMENT statement = policy_prepare(database, &next, reading->script->rights, failure);
    int code;

    if (!statement) {
        /* The parser can tell where in the statement. */
        if (!database->policy.refusal && sqlite3_error_offset(database->handle) > 0)
            reading->at += strnlen(reading->at, (size_t)sqlite3_error_offset(database->handle));
        return -1;
    }
    if (values_bind(database, statement, NULL, 0, failure) < 0 ||
        references_suspend(database, failure) < 0)
        return -1;
    database->guard.has_written |= !sqlite3_stmt_readonly(statement);
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        ;
    database->guard.has_ended_write = database->guard.has_written;
    references_resume(database);
    if (code != SQLITE_DONE)
        return db_failed(database, code, failure);
    reading->script->statements++;
    reading->script->rows_written += statement_changes(database, statement);
    reading->at = next;
    return 0;
}

/* If it fails, `at` is where. */
static int run_all(struct reading *reading, struct db_failure *failure)
{
    unsigned rights = reading->script->rights;

    while (*(reading->at = skip_blank(reading->at))) {
        if (take_word(&reading->at, ";") || (rights & DB_FRAMED && take_frame(reading)))
            continue;
        if (guard_check(reading->database, failure) < 0)
            return -1;

        int deferral = rights & DB_DEFER ? take_deferral(&reading->at) : -1;
        int result =
            deferral < 0 ? run_statement(reading, failure) : defer(reading, deferral, failure);
        policy_lift(reading->database);
        if (result < 0)
            return -1;
    }
    if (!reading->open_begin)
        return 0;
    reading->at = reading->open_begin;
    return db_fail(failure, DB_BAD_SQL, "this BEGIN has no COMMIT, so the file may be cut short");
}

/* SQLite ends a comment only at a line feed, so it would pass over the rest of such a file. */
static int check_line_ends(const char *text, struct db_failure *failure)
{
    const char *comment = strchr(text, '\n') ? NULL : strstr(text, "--");
    const char *rest = comment ? strchr(comment, '\r') : NULL;

    if (!rest || !rest[strspn(rest, " \t\r")])
        return 0;
    return db_fail(failure, DB_BAD_SQL,
                   "the file's lines end in CR alone, so a comment hides all that follows it; "
                   "save it with LF or CRLF");
}

static int check_text(struct reading *reading, struct db_failure *failure)
{
    struct str text = reading->script->text;
    size_t valid = utf8_valid_length((struct str){text.ptr, strlen(text.ptr)});

    if (valid == text.len)
        return check_line_ends(text.ptr, failure);
    reading->at += valid;
    if (streq(text.ptr, "SQLite format 3"))
        return db_fail(failure, DB_BAD_SQL,
                       "the file is a database, not SQL; `sqlite3 FILE .dump` gives its SQL");
    return db_fail(failure, DB_BAD_SQL, "the file must be UTF-8 text without U+0000");
}

int script_run(struct database *database, struct db_script *script, struct db_failure *failure)
{
    struct reading reading = {.database = database, .script = script, .at = script->text.ptr};
    size_t line = 1;

    if (check_text(&reading, failure) < 0 || run_all(&reading, failure) < 0) {
        for (const char *at = script->text.ptr; at < reading.at; at++)
            line += *at == '\n';
        return error_prefix(&failure->error, "%s:%zu", script->name, line);
    }
    if (!reading.must_check && !database->guard.has_dropped_parent &&
        !db_has_deferred_violations(database))
        return 0;
    /* The count may include rows of a table that has been dropped since. */
    if (references_check(database, failure) == 0 && defer(&reading, false, failure) == 0 &&
        db_has_deferred_violations(database))
        db_fail(failure, DB_CONSTRAINT, "FOREIGN KEY constraint failed");
    return failure->fault == DB_OK ? 0 : error_prefix(&failure->error, "%s", script->name);
}

int script_begin(struct database *database, struct db_failure *failure)
{
    failure->fault = DB_OK;
    statements_forget(database);
    /* Sorting a large table for an index takes more than the memory limit. */
    if (db_exec(database, "PRAGMA temp_store = FILE; BEGIN IMMEDIATE", failure) < 0)
        return -1;
    guard_begin(database, database->limits.script_milliseconds);
    return 0;
}

int script_end(struct database *database, int result, struct db_failure *failure)
{
    struct db_failure ignored;

    guard_end(database);
    if (result == 0)
        result = db_commit(database, failure);
    db_rollback(database);
    if (database->handle &&
        db_exec(database, "PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON", &ignored) < 0)
        db_close(database);
    return result;
}

int db_run_script(struct database *database, struct db_script *script, struct db_failure *failure)
{
    if (db_open(database, failure) < 0)
        return -1;

    bool ran = script_begin(database, failure) == 0 && script_run(database, script, failure) == 0;
    return script_end(database, ran ? 0 : -1, failure);
}
