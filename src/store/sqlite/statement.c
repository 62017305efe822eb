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

bool sqlite_check(struct txn *txn, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    txn_fail(txn, is_passing(code) ? STORE_UNAVAILABLE : STORE_BROKEN,
             sqlite3_errmsg(sqlite_of(txn)->db));
    return false;
}

void sqlite_script(struct txn *txn, const char *sql)
{
    if (txn->result == STORE_OK)
        sqlite_check(txn, sqlite3_exec(sqlite_of(txn)->db, sql, NULL, NULL, NULL));
}

static struct prepared *slot_of(struct sqlite *sqlite, const char *sql)
{
    size_t at = (uintptr_t)sql % sqlite->slots;

    while (sqlite->prepared[at].sql && sqlite->prepared[at].sql != sql)
        at = (at + 1) % sqlite->slots;
    return &sqlite->prepared[at];
}

static void add_slots(struct sqlite *sqlite)
{
    AUTO_FREE struct prepared *old = sqlite->prepared;
    size_t count = sqlite->slots;

    sqlite->slots = 2 * count + 61; /* odd, since the addresses are mostly even */
    sqlite->prepared = xcalloc(sqlite->slots, sizeof *old);
    for (size_t i = 0; i < count; i++)
        if (old[i].sql)
            *slot_of(sqlite, old[i].sql) = old[i];
}

static sqlite3_stmt *prepare(struct sqlite *sqlite, const char *sql)
{
    if (sqlite->used_slots >= sqlite->slots / 2)
        add_slots(sqlite);

    struct prepared *slot = slot_of(sqlite, sql);
    if (!slot->sql && sqlite_check(&sqlite->txn, sqlite3_prepare_v3(sqlite->db, sql, -1,
                                                                    SQLITE_PREPARE_PERSISTENT,
                                                                    &slot->statement, NULL))) {
        slot->sql = sql;
        sqlite->used_slots++;
    }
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

void *sqlite_start(struct txn *txn, const struct statement *statement)
{
    sqlite3_stmt *prepared = prepare(sqlite_of(txn), statement->sql);

    for (size_t i = 0; prepared && i < statement->count; i++)
        if (!sqlite_check(txn, bind(prepared, (int)i + 1, &statement->values[i])))
            prepared = NULL;
    return prepared;
}

int64_t sqlite_await(struct txn *txn, const struct statement *statement)
{
    for (struct rows rows = sql_start(txn, statement); rows_next(&rows);)
        ;
    return txn_has_failed(txn) ? 0 : sqlite3_changes64(sqlite_of(txn)->db);
}

void sqlite_send(struct txn *txn, const struct statement *statement, bool one_row)
{
    if (sqlite_await(txn, statement) != 1 && one_row)
        txn_break(txn, STALE_ROW);
}

bool sqlite_next(struct rows *rows)
{
    int code = sqlite3_step(rows->cursor);

    return sqlite_check(rows->txn, code) && code == SQLITE_ROW;
}

void sqlite_close(void *cursor)
{
    sqlite3_reset(cursor);
}

int64_t sqlite_integer(const struct rows *rows)
{
    return sqlite3_column_int64(rows->cursor, rows->column);
}

struct str sqlite_view(const struct rows *rows)
{
    sqlite3_value *value = sqlite3_column_value(rows->cursor, rows->column);
    const char *bytes = sqlite3_value_blob(value);

    if (!bytes)
        return sqlite3_value_type(value) == SQLITE_NULL ? (struct str){0} : STR("");
    return (struct str){bytes, (size_t)sqlite3_value_bytes(value)};
}
