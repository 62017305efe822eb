/*
 * Foreign keys across a DROP TABLE. SQLite would first delete the table's rows, and so run the
 * ON DELETE actions of those that refer to it: a rebuild would empty them. Its own recipe turns
 * foreign keys off and checks them at the end. A tenant may not, so the Host does, for that
 * statement alone.
 */
#include "targets/sql/internal.h"

static const char referrers[] =
    "SELECT 1 FROM sqlite_schema s, pragma_foreign_key_list(s.name) k "
    "WHERE s.type = 'table' AND s.name != ?1 AND k.\"table\" = ?1 COLLATE NOCASE";

static const char after_drop[] =
    ". DROP TABLE leaves other tables' rows alone. To rebuild a table, make it again under its "
    "name, with its rows, in the same file or transaction; to be rid of it, first DELETE its rows "
    "or drop what refers to it";

/* 1, 0 or -1. */
static int is_referred_to(struct database *database, const char *table, struct db_failure *failure)
{
    AUTO_STATEMENT rows = db_prepare(database, referrers, failure);

    if (!rows)
        return -1;
    sqlite3_bind_text(rows, 1, table, -1, SQLITE_STATIC);

    int code = sqlite3_step(rows);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return db_failed(database, code, failure);
    return code == SQLITE_ROW;
}

int references_suspend(struct database *database, struct db_failure *failure)
{
    struct policy *policy = &database->policy;

    /* A load has them off throughout. */
    if (!policy->dropped || policy->rights & DB_RESTORING)
        return 0;
    policy->on = false;

    int found = is_referred_to(database, policy->dropped, failure);
    policy->on = true;
    if (found <= 0)
        return found;
    /* Unlike the PRAGMA, this works in a transaction. The statement is then compiled again. */
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_FKEY, 0, NULL);
    database->guard.has_dropped_parent = true;
    return 0;
}

void references_resume(struct database *database)
{
    if (database->guard.has_dropped_parent)
        sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_FKEY, 1, NULL);
}

int references_check(struct database *database, struct db_failure *failure)
{
    AUTO_STATEMENT check = db_prepare(database, "PRAGMA foreign_key_check", failure);

    if (!check)
        return -1;

    int code = sqlite3_step(check);
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE ? 0 : db_failed(database, code, failure);
    return db_fail(failure, DB_CONSTRAINT,
                   "FOREIGN KEY constraint failed: a row of %s refers to none of %s%s",
                   column_text(check, 0), column_text(check, 2),
                   database->guard.has_dropped_parent ? after_drop : "");
}
