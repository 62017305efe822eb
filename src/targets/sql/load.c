/* An export, or a dump by the sqlite3 shell, as the whole content of a database. */
#include "targets/sql/internal.h"

/* Dropping a virtual table drops the tables behind it, so those come first. */
static const char drop_statements[] =
    "SELECT format('DROP %s IF EXISTS \"%w\";', type, name) FROM sqlite_schema "
    "WHERE type IN ('table', 'view') AND name != '" LEDGER "' "
    "AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY rootpage > 0";

static int list_drops(struct buf *out, struct database *database, struct db_failure *failure)
{
    AUTO_STATEMENT rows = db_prepare(database, drop_statements, failure);
    int code;

    if (!rows)
        return -1;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW)
        buf_puts(out, column_text(rows, 0));
    return code == SQLITE_DONE ? 0 : db_failed(database, code, failure);
}

static int clear(struct database *database, bool replace, struct db_failure *failure)
{
    AUTO_BUF sql = {0};

    if (list_drops(&sql, database, failure) < 0)
        return -1;
    if (sql.len && !replace)
        return db_fail(failure, DB_BAD_SQL,
                       "the database already has tables, and replacing them was not asked for");
    buf_puts(&sql, "DELETE FROM " LEDGER);
    return db_exec(database, sql.ptr, failure);
}

static int load(struct database *database, struct db_script *script, bool replace,
                struct db_failure *failure)
{
    json_auto_t *before = ledger_read(database, failure);

    if (!before || clear(database, replace, failure) < 0 ||
        script_run(database, script, failure) < 0 || references_check(database, failure) < 0)
        return -1;
    if (script->statements == 0)
        return db_fail(failure, DB_BAD_SQL, "%s holds no statement", script->name);

    /* A ledger only ever grows. */
    json_auto_t *after = ledger_read(database, failure);
    return after ? ledger_check_prefix(before, after, "the file's ledger", failure) : -1;
}

int db_load(struct database *database, struct db_script *script, bool replace,
            struct db_failure *failure)
{
    script->rights = DB_SCHEMA | DB_DEFER | DB_FRAMED | DB_RESTORING;
    if (db_open(database, failure) < 0)
        return -1;

    /* A row may come before the one that it refers to, so all are checked at the end. */
    bool loaded = db_exec(database, "PRAGMA foreign_keys = OFF", failure) == 0 &&
                  script_begin(database, failure) == 0 &&
                  load(database, script, replace, failure) == 0;
    return script_end(database, loaded ? 0 : -1, failure);
}
