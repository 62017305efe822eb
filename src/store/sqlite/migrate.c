/* The stored format, whose version is the database's user_version. */
#include "store/format.h"
#include "store/sqlite/sqlite.h"

#include <inttypes.h>

#define APPLICATION_ID 0x54616b6f /* "Tako" */

static int64_t stored_version(struct txn *txn)
{
    return sql_int(0, txn, "PRAGMA user_version");
}

int sqlite_check_tables(struct txn *txn, struct error *error)
{
    int64_t version = stored_version(txn);

    return format_check("sqlite", version, sql_query(txn, "SELECT name FROM sqlite_master"), error);
}

int sqlite_check_format(struct txn *txn, struct error *error)
{
    bool ours = sql_int(0, txn, "PRAGMA application_id") == APPLICATION_ID;
    bool empty = sql_int(0, txn, "SELECT count(*) FROM sqlite_master") == 0;
    int result = ours || empty ? sqlite_check_tables(txn, error)
                               : error_set(error, "it is another program's database");

    return sql_end(txn, error) == STORE_OK ? result : -1;
}

int sqlite_migrate(struct txn *txn, struct error *error)
{
    const char *script;

    sql_begin(txn);
    for (int64_t next = stored_version(txn) + 1; (script = format_script("sqlite", next)); next++) {
        AUTO_FREE char *stamp = xasprintf(
            "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64, APPLICATION_ID, next);

        sqlite_script(txn, script);
        sqlite_script(txn, stamp);
    }
    return sql_end(txn, error) == STORE_OK ? 0 : -1;
}
