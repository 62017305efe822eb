/* One statement of a call: its shape, its compiled form, and its rows as JSON within the limits. */
#include "targets/sql/internal.h"

enum {
    MAX_SQL_LENGTH = 100000,
    MAX_PARAMS = 100,
    MAX_ROWS = 10000,
    MAX_COLUMNS = 100,
    MAX_NAME_BYTES = 128,
    MAX_ROW_BYTES = 2000000,
    MAX_CACHED_BYTES = 65536,
};

/* Each column's "name": in `text`. One whose name comes again later has none, and is left out. */
struct keys {
    struct buf text;
    size_t ends[MAX_COLUMNS];
    int count;
};

static void forget(struct cached_statement *cached)
{
    sqlite3_finalize(cached->statement);
    free(cached->text);
    *cached = (struct cached_statement){0};
}

void statements_forget(struct database *database)
{
    for (size_t i = 0; i < DB_CACHED_STATEMENTS; i++)
        forget(&database->cache[i]);
}

static sqlite3_stmt *recall(struct database *database, struct str sql, unsigned rights)
{
    for (size_t i = 0; i < DB_CACHED_STATEMENTS; i++) {
        struct cached_statement *cached = &database->cache[i];

        if (cached->rights == rights && str_equal((struct str){cached->text, cached->len}, sql)) {
            cached->used = ++database->uses;
            policy_impose(database, rights, KIND_ROWS);
            return cached->statement;
        }
    }
    return NULL;
}

/* Returns whether the cache has taken it over. */
static bool remember(struct database *database, struct str sql, sqlite3_stmt *statement)
{
    struct cached_statement *oldest = database->cache;

    /* SQLite would compile them again for a new schema, without policy_prepare()'s last look. */
    if (database->policy.kind == KIND_CREATE || database->policy.kind == KIND_RESHAPE)
        statements_forget(database);
    if (database->policy.kind != KIND_ROWS ||
        sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_MEMUSED, 0) > MAX_CACHED_BYTES)
        return false;
    for (size_t i = 1; i < DB_CACHED_STATEMENTS; i++)
        if (database->cache[i].used < oldest->used)
            oldest = &database->cache[i];
    forget(oldest);
    *oldest = (struct cached_statement){statement, xstrndup(sql.ptr, sql.len), sql.len,
                                        database->policy.rights, ++database->uses};
    return true;
}

static sqlite3_stmt *compile(struct database *database, struct str sql, unsigned rights,
                             struct db_failure *failure)
{
    const char *text = skip_blank(sql.ptr);

    if (strlen(sql.ptr) != sql.len) {
        db_fail(failure, DB_BAD_SQL, "the SQL holds U+0000; pass such text as a parameter");
        return NULL;
    }

    AUTO_STATEMENT statement = policy_prepare(database, &text, rights, failure);
    if (statement && *skip_blank(text)) {
        db_fail(failure, DB_BAD_SQL, "only white space and comments may follow the one statement");
        return NULL;
    }
    return TAKE(statement);
}

static bool has_column(sqlite3_stmt *statement, const char *name, int from)
{
    for (int i = from; i < sqlite3_column_count(statement); i++)
        if (streq(name, sqlite3_column_name(statement, i)))
            return true;
    return false;
}

static void add_key(struct keys *keys, sqlite3_stmt *statement, int column, unsigned rights)
{
    AUTO_BUF name = {0};

    buf_puts(&name, sqlite3_column_name(statement, column));
    for (int from = column + 1; has_column(statement, buf_str(&name).ptr, from); from = 0) {
        if (!(rights & DB_EVERY_COLUMN))
            return;
        buf_printf(&name, " (column %d)", column + 1);
    }
    json_write_string(&keys->text, buf_str(&name));
    buf_putc(&keys->text, ':');
}

static int read_keys(struct keys *keys, sqlite3_stmt *statement, struct db_call *call)
{
    struct db_failure *failure = &call->failure;

    keys->count = sqlite3_column_count(statement);
    if (keys->count > MAX_COLUMNS)
        return db_fail(failure, DB_TOO_LARGE, "the result has more than %d columns", MAX_COLUMNS);
    for (int i = 0; i < keys->count; i++) {
        struct str name = str_of(sqlite3_column_name(statement, i));

        if (!name.ptr || name.len > MAX_NAME_BYTES || !is_utf8(name))
            return db_fail(failure, DB_TOO_LARGE,
                           "the name of column %d is longer than %d bytes; give it one with AS",
                           i + 1, MAX_NAME_BYTES);
    }
    for (int i = 0; i < keys->count; i++) {
        add_key(keys, statement, i, call->rights);
        keys->ends[i] = keys->text.len;
    }
    return 0;
}

/* It is as long as its canonical form, which only has the keys in another order. */
static int write_row(struct db_call *call, sqlite3_stmt *statement, const struct keys *keys)
{
    struct buf *out = &call->result;
    size_t start = out->len, key = 0;

    for (int i = 0; i < keys->count; key = keys->ends[i++]) {
        if (keys->ends[i] == key)
            continue;
        buf_putc(out, key ? ',' : '{');
        buf_add(out, keys->text.ptr + key, keys->ends[i] - key);
        if (value_write(call, statement, i) < 0)
            return -1;
        if (out->len + 1 - start > MAX_ROW_BYTES && !(call->rights & DB_CHARACTERS))
            return db_fail(&call->failure, DB_TOO_LARGE, "a row is longer than %d bytes as JSON",
                           MAX_ROW_BYTES);
    }
    buf_putc(out, '}');
    return result_check(call);
}

static int write_rows(struct database *database, struct db_call *call, sqlite3_stmt *statement,
                      struct keys *keys)
{
    int code = sqlite3_step(statement);

    /* The columns are known only now, since the first step may compile it again. */
    if ((code == SQLITE_ROW || code == SQLITE_DONE) && read_keys(keys, statement, call) < 0)
        return -1;
    for (int rows = 0; code == SQLITE_ROW; code = sqlite3_step(statement)) {
        if (++rows > MAX_ROWS)
            return db_fail(&call->failure, DB_TOO_LARGE, "the result has more than %d rows",
                           MAX_ROWS);
        if (rows > 1)
            buf_putc(&call->result, ',');
        if (write_row(call, statement, keys) < 0)
            return -1;
    }
    return code == SQLITE_DONE ? 0 : db_failed(database, code, &call->failure);
}

int64_t statement_changes(struct database *database, sqlite3_stmt *statement)
{
    bool writes_rows = database->policy.kind == KIND_ROWS && !sqlite3_stmt_readonly(statement);

    return writes_rows ? sqlite3_changes64(database->handle) : 0;
}

static int write_result(struct database *database, struct db_call *call, sqlite3_stmt *statement)
{
    struct buf *out = &call->result;
    struct keys keys = {0};

    database->guard.has_written |= !sqlite3_stmt_readonly(statement);
    buf_puts(out, "{\"rows\":[");

    int result = write_rows(database, call, statement, &keys);
    database->guard.has_ended_write = database->guard.has_written;
    buf_free(&keys.text);
    buf_puts(out, "],\"rowsWritten\":");
    buf_put_int(out, call->method == DB_QUERY ? 0 : statement_changes(database, statement));
    buf_putc(out, '}');
    return result;
}

int result_check(struct db_call *call)
{
    if (call->result.len <= DB_MAX_RESULT_BYTES)
        return 0;
    return db_fail(&call->failure, DB_TOO_LARGE, "the result is longer than %d bytes as JSON",
                   DB_MAX_RESULT_BYTES);
}

int statement_run(struct database *database, struct db_call *call, const json_t *statement)
{
    struct str sql = member_str(statement, "sql");
    const json_t *params = json_object_get(statement, "params");
    struct db_failure *failure = &call->failure;
    AUTO_STATEMENT own = NULL;

    if (!sql.ptr || json_object_size(statement) != (params ? 2U : 1U))
        return db_fail(failure, DB_BAD_SHAPE, "a statement must be {sql: string, params?: array}");
    if (params && (!json_is_array(params) || json_array_size(params) > MAX_PARAMS))
        return db_fail(failure, DB_BAD_SHAPE, "params must be an array of at most %d values",
                       MAX_PARAMS);
    if (sql.len == 0 || text_length(sql, call->rights) > MAX_SQL_LENGTH)
        return db_fail(failure, DB_BAD_SQL, "the SQL must be 1 to %d %s long", MAX_SQL_LENGTH,
                       text_unit(call->rights));

    sqlite3_stmt *compiled = recall(database, sql, call->rights);
    if (!compiled) {
        compiled = compile(database, sql, call->rights, failure);
        if (!compiled)
            return -1;
        if (!remember(database, sql, compiled))
            own = compiled;
    }

    int result = values_bind(database, compiled, params, call->rights, failure);
    if (result == 0)
        result = references_suspend(database, failure);
    if (result == 0)
        result = write_result(database, call, compiled);
    references_resume(database);
    sqlite3_reset(compiled);
    sqlite3_clear_bindings(compiled);
    return result;
}
