/*
 * The stored format. Its version is the database's user_version, and format-N.sql takes a store
 * from N - 1 to N. A released file never changes: a new format is a new file.
 */
#include "base/embedded.h"
#include "store/sqlite/sqlite.h"

#include <inttypes.h>

#define APPLICATION_ID 0x54616b6f /* "Tako" */

/* NULL past the present format. */
static const char *migration_to(int64_t version)
{
    AUTO_FREE char *path = xasprintf("src/store/sqlite/format-%" PRId64 ".sql", version);

    return embedded_find(host_files, path).ptr;
}

static int64_t stored_version(struct txn *txn)
{
    return sql_int(0, txn, "PRAGMA user_version");
}

int sqlite_check_format(struct txn *txn, struct error *error)
{
    int64_t version = stored_version(txn), present = 0;
    bool ours = sql_int(0, txn, "PRAGMA application_id") == APPLICATION_ID;
    bool empty = sql_int(0, txn, "SELECT count(*) FROM sqlite_master") == 0;

    if (sql_end(txn, error) != STORE_OK)
        return -1;
    while (migration_to(present + 1))
        present++;
    if (version > present)
        return error_set(error,
                         "it has store format %" PRId64
                         ", which is newer than this takod's (%" PRId64
                         "); run the version that wrote it, or a later one",
                         version, present);
    return ours || empty ? 0 : error_set(error, "it is another program's database");
}

int sqlite_migrate(struct txn *txn, struct error *error)
{
    const char *script;

    sql_begin(txn);
    for (int64_t next = stored_version(txn) + 1; (script = migration_to(next)); next++) {
        AUTO_FREE char *stamp = xasprintf(
            "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64, APPLICATION_ID, next);

        sqlite_script(txn, script);
        sqlite_script(txn, stamp);
    }
    return sql_end(txn, error) == STORE_OK ? 0 : -1;
}
