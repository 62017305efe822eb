/* Prepared statements and their rows. */
#include "store/sqlite/sqlite.h"

static bool is_passing(int code)
{
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
    case SQLITE_PROTOCOL:
    case SQLITE_READONLY:
        return true;
    default:
        return false;
    }
}

static void txn_fail(struct txn *txn, enum store_result result, const char *cause)
{
    if (txn->result != STORE_OK)
        return;
    txn->result = result;
    error_set(&txn->error, "%s", cause);
}

void txn_break(struct txn *txn, const char *cause)
{
    txn_fail(txn, STORE_BROKEN, cause);
}

struct pool *txn_pool(const struct txn *txn)
{
    return txn->pool;
}

bool sqlite_check(struct txn *txn, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    txn_fail(txn, is_passing(code) ? STORE_UNAVAILABLE : STORE_BROKEN, sqlite3_errmsg(txn->db));
    return false;
}

void sqlite_script(struct txn *txn, const char *sql)
{
    if (txn->result == STORE_OK)
        sqlite_check(txn, sqlite3_exec(txn->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct txn *txn, const char *sql)
{
    size_t at = (uintptr_t)sql % STATEMENT_SLOTS;

    while (txn->prepared[at].sql && txn->prepared[at].sql != sql)
        at = (at + 1) % STATEMENT_SLOTS;

    struct prepared *slot = &txn->prepared[at];
    if (!slot->sql &&
        sqlite_check(txn, sqlite3_prepare_v3(txn->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                             &slot->statement, NULL)))
        slot->sql = sql;
    return slot->statement;
}

static int bind(sqlite3_stmt *statement, int index, const struct value *value)
{
    struct str bytes = value->bytes;

    if (value->type == VALUE_INT)
        return sqlite3_bind_int64(statement, index, value->integer);
    if (value->type == VALUE_TEXT)
        return sqlite3_bind_text(statement, index, bytes.ptr, (int)bytes.len, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, index, bytes.ptr, bytes.len, SQLITE_STATIC);
}

struct rows sql_start(struct txn *txn, const char *sql, const struct value *values, size_t count)
{
    sqlite3_stmt *statement = txn->result == STORE_OK ? prepare(txn, sql) : NULL;

    for (size_t i = 0; statement && i < count; i++)
        if (!sqlite_check(txn, bind(statement, (int)i + 1, &values[i])))
            statement = NULL;
    return (struct rows){.txn = txn, .statement = statement};
}

bool rows_next(struct rows *rows)
{
    if (!rows->statement)
        return false;
    int code = sqlite3_step(rows->statement);
    rows->column = 0;
    if (code == SQLITE_ROW)
        return true;
    sqlite_check(rows->txn, code);
    rows_close(rows);
    return false;
}

void rows_close(struct rows *rows)
{
    sqlite3_reset(TAKE(rows->statement));
}

int64_t rows_finish(struct rows rows)
{
    while (rows_next(&rows))
        ;
    return rows.txn->result == STORE_OK ? sqlite3_changes64(rows.txn->db) : 0;
}

int64_t rows_first_int(struct rows rows, int64_t otherwise)
{
    bool found = rows_next(&rows) && sqlite3_column_type(rows.statement, 0) != SQLITE_NULL;
    int64_t value = found ? row_int(&rows) : otherwise;

    rows_close(&rows);
    return value;
}

int64_t row_int(struct rows *rows)
{
    return sqlite3_column_int64(rows->statement, rows->column++);
}

struct str row_view(struct rows *rows)
{
    sqlite3_value *value = sqlite3_column_value(rows->statement, rows->column++);
    const char *bytes = sqlite3_value_blob(value);

    if (!bytes)
        return sqlite3_value_type(value) == SQLITE_NULL ? (struct str){0} : STR("");
    return (struct str){bytes, (size_t)sqlite3_value_bytes(value)};
}

struct str row_bytes(struct rows *rows)
{
    struct str bytes = row_view(rows);

    if (bytes.ptr)
        bytes.ptr = pool_copy(rows->txn->pool, bytes.ptr, bytes.len);
    return bytes;
}

const char *row_text(struct rows *rows)
{
    return row_bytes(rows).ptr;
}
