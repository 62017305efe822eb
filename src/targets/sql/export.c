/*
 * A database as SQL that db_load() or the sqlite3 shell reads back. Rows come before indexes and
 * triggers, so that loading fires none. A virtual table is written as its rows, never as the tables
 * behind it, which no tenant may write.
 */
#include "base/file.h"
#include "targets/sql/internal.h"

#include <math.h>

enum {
    FLUSH_BYTES = 65536
};

/* The columns of table ?1 that take a value, after the rowid if there is one and no column stands
 * for it. */
static const char columns_of[] =
    "SELECT group_concat(format('\"%w\"', name), ',') FROM ("
    "  SELECT * FROM (SELECT column1 AS name FROM (VALUES ('rowid'), ('_rowid_'), ('oid'))"
    "    WHERE column1 NOT IN (SELECT lower(name) FROM pragma_table_xinfo(?1))"
    "    AND (SELECT NOT wr AND (type = 'table' OR EXISTS (SELECT 1 FROM pragma_table_xinfo(?1)"
    "      WHERE hidden AND name = 'rank')) FROM pragma_table_list(?1))"
    "    AND (NOT EXISTS (SELECT 1 FROM pragma_table_xinfo(?1) WHERE pk)"
    "      OR EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')) LIMIT 1)"
    "  UNION ALL SELECT name FROM pragma_table_xinfo(?1) WHERE NOT hidden)";

/* Each with its enum content. */
static const char tables[] =
    "SELECT s.name, s.sql, CASE"
    "  WHEN l.type = 'table' THEN 0"
    "  WHEN EXISTS (SELECT 1 FROM pragma_table_list WHERE type = 'shadow'"
    "    AND name IN (s.name || '_content', s.name || '_node')) THEN 0"
    "  WHEN NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = s.name || '_idx') THEN 1"
    "  WHEN replace(replace(lower(s.sql), ' ', ''), '\"', '''') GLOB '*content=''''[,)\n\r\t]*' "
    "THEN 3"
    "  ELSE 2 END "
    "FROM sqlite_schema s JOIN pragma_table_list l ON l.name = s.name AND l.schema = 'main' "
    "WHERE s.type = 'table' AND l.type != 'shadow' AND s.name != '" LEDGER "'"
    "  AND s.name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY s.rowid";

static const char other_objects[] =
    "SELECT sql FROM sqlite_schema WHERE type != 'table' AND sql NOT NULL "
    "ORDER BY type = 'trigger', rowid";

enum content {
    CONTENT_OWN,
    CONTENT_NONE,     /* a view of another table, as fts5vocab is */
    CONTENT_EXTERNAL, /* a full-text index of another table, from which it can be made again */
    CONTENT_LOST,     /* one that has kept only the index */
};

struct export
{
    struct database *database;
    int fd;
    struct buf text, rebuilds;
    struct db_failure *failure;
};

static int flush(struct export *export)
{
    struct error cause;

    if (file_write_fd(export->fd, buf_str(&export->text)) < 0) {
        error_errno(&cause, "cannot write an export of %s", export->database->path);
        return db_unavailable(export->failure, &cause);
    }
    buf_truncate(&export->text, 0);
    return 0;
}

static void put_quoted(struct buf *out, struct str text, char quote)
{
    buf_putc(out, quote);
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == quote)
            buf_putc(out, quote);
        buf_putc(out, text.ptr[i]);
    }
    buf_putc(out, quote);
}

static void put_real(struct buf *out, double number)
{
    size_t start = out->len;

    if (isinf(number))
        buf_puts(out, number < 0 ? "-9e999" : "9e999");
    else
        buf_printf(out, "%.17g", number);
    if (!strpbrk(out->ptr + start, ".e"))
        buf_puts(out, ".0");
}

static void put_bytes(struct buf *out, struct str bytes, bool is_text)
{
    /* A carriage return would not outlive a tool that converts line endings. */
    if (is_text && is_utf8(bytes) && !memchr(bytes.ptr, '\0', bytes.len) &&
        !memchr(bytes.ptr, '\r', bytes.len)) {
        put_quoted(out, bytes, '\'');
        return;
    }
    buf_puts(out, is_text ? "CAST(X'" : "X'");
    buf_put_hex(out, bytes.ptr, bytes.len);
    buf_puts(out, is_text ? "' AS TEXT)" : "'");
}

static int put_value(struct export *export, sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);

    if (type == SQLITE_NULL) {
        buf_puts(&export->text, "NULL");
    } else if (type == SQLITE_INTEGER) {
        buf_put_int(&export->text, sqlite3_column_int64(row, column));
    } else if (type == SQLITE_FLOAT) {
        put_real(&export->text, sqlite3_column_double(row, column));
    } else {
        size_t len = (size_t)sqlite3_column_bytes(row, column);
        const char *bytes = len ? sqlite3_column_blob(row, column) : "";

        if (!bytes)
            return db_failed(export->database, SQLITE_NOMEM, export->failure);
        put_bytes(&export->text, (struct str){bytes, len}, type == SQLITE_TEXT);
    }
    return 0;
}

/* Calls `visit` for each row of the query, whose one parameter, if it has one, is `argument`. */
static int each_row(struct export *export, const char *sql, const char *argument,
                    int (*visit)(struct export *, sqlite3_stmt *, const char *))
{
    AUTO_STATEMENT rows = db_prepare(export->database, sql, export->failure);
    int code;

    if (!rows)
        return -1;
    if (sqlite3_bind_parameter_count(rows))
        sqlite3_bind_text(rows, 1, argument, -1, SQLITE_STATIC);
    while ((code = sqlite3_step(rows)) == SQLITE_ROW)
        if (visit(export, rows, argument) < 0 ||
            (export->text.len >= FLUSH_BYTES && flush(export) < 0))
            return -1;
    return code == SQLITE_DONE ? 0 : db_failed(export->database, code, export->failure);
}

static int put_row(struct export *export, sqlite3_stmt *row, const char *start)
{
    buf_puts(&export->text, start);
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        buf_putc(&export->text, i ? ',' : '(');
        if (put_value(export, row, i) < 0)
            return -1;
    }
    buf_puts(&export->text, ");\n");
    return 0;
}

static int put_rows(struct export *export, sqlite3_stmt *columns, const char *table)
{
    AUTO_BUF name = {0};

    put_quoted(&name, str_of(table), '"');

    AUTO_FREE char *select = xasprintf("SELECT %s FROM %s", column_text(columns, 0), name.ptr);
    AUTO_FREE char *start =
        xasprintf("INSERT INTO %s(%s) VALUES", name.ptr, column_text(columns, 0));
    return each_row(export, select, start, put_row);
}

/* SQLite keeps a comment that ends a view or an index, and that would swallow the semicolon. */
static void put_definition(struct buf *out, const char *sql)
{
    static const char *const ends[] = {";\n", "\n;\n", "*/;\n"};
    size_t start = out->len;

    for (size_t i = 0; i < COUNT(ends); i++) {
        buf_truncate(out, start);
        buf_printf(out, "%s%s", sql, ends[i]);
        if (sqlite3_complete(out->ptr + start))
            return;
    }
}

static int put_object(struct export *export, sqlite3_stmt *object, const char *unused)
{
    (void)unused;
    put_definition(&export->text, column_text(object, 0));
    return 0;
}

static int put_table(struct export *export, sqlite3_stmt *table, const char *unused)
{
    const char *name = column_text(table, 0);
    enum content content = (enum content)sqlite3_column_int(table, 2);
    AUTO_BUF quoted = {0};

    (void)unused;
    if (content == CONTENT_LOST)
        return db_fail(export->failure, DB_BAD_SQL,
                       "%s is a contentless full-text table, which SQL cannot read back; "
                       "takod backup copies it",
                       name);
    put_definition(&export->text, column_text(table, 1));
    put_quoted(&quoted, str_of(name), '"');
    if (content == CONTENT_EXTERNAL)
        buf_printf(&export->rebuilds, "INSERT INTO %s(%s) VALUES('rebuild');\n", quoted.ptr,
                   quoted.ptr);
    return content == CONTENT_OWN ? each_row(export, columns_of, name, put_rows) : 0;
}

static int put_sequences(struct export *export, sqlite3_stmt *found, const char *unused)
{
    (void)found, (void)unused;
    buf_puts(&export->text, "DELETE FROM sqlite_sequence;\n");
    return each_row(export, "SELECT name, seq FROM sqlite_sequence",
                    "INSERT INTO sqlite_sequence VALUES", put_row);
}

static int put_database(struct export *export)
{
    /* The table outlives the last that needed it, and would not be there to load into. */
    static const char has_sequences[] =
        "SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_sequence' AND EXISTS "
        "(SELECT 1 FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%autoincrement%')";

    buf_puts(&export->text, "PRAGMA foreign_keys = OFF;\nBEGIN;\n"
                            "CREATE TABLE IF NOT EXISTS " LEDGER_DEFINITION ";\n");
    if (each_row(export, columns_of, LEDGER, put_rows) < 0 ||
        each_row(export, tables, NULL, put_table) < 0 ||
        each_row(export, has_sequences, NULL, put_sequences) < 0 ||
        each_row(export, other_objects, NULL, put_object) < 0)
        return -1;
    buf_put(&export->text, buf_str(&export->rebuilds));
    buf_puts(&export->text, "COMMIT;\n");
    return flush(export);
}

int db_export(struct database *database, int fd, struct db_failure *failure)
{
    struct export export = {.database = database, .fd = fd, .failure = failure};

    if (db_open(database, failure) < 0 || db_step(database, STEP_BEGIN, failure) < 0)
        return -1;
    guard_begin(database, database->limits.script_milliseconds);

    int result = put_database(&export);
    guard_end(database);
    db_rollback(database);
    buf_free(&export.text);
    buf_free(&export.rebuilds);
    return result;
}
