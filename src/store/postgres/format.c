/* The stored format, as in sqlite/migrate.c. Its version is the one row of tako.format. */
#include "store/format.h"

#include "store/postgres/postgres.h"

#define FOLDER "postgres"

/* A pipeline takes one statement at a time, and these scripts have no other semicolon. */
static void run_script(struct txn *txn, const char *script)
{
    for (const char *end; (end = strchr(script, ';')); script = end + 1)
        sql_send(txn, &(struct statement){.sql = pool_copy(txn->pool, script, end - script)},
                 false);
}

int64_t postgres_stored_format(struct txn *txn)
{
    struct error error;

    if (!sql_int(0, txn, "SELECT to_regclass('tako.format') IS NOT NULL"))
        return 0;

    int64_t version = sql_int(0, txn, "SELECT version FROM format");
    struct rows names = sql_query(
        txn, "SELECT relname::text FROM pg_class WHERE relnamespace = 'tako'::regnamespace");
    if (format_check(FOLDER, version, names, &error) < 0)
        txn_break(txn, error.message);
    return version;
}

static void migrate(struct postgres *pg)
{
    struct txn *txn = &pg->txn;

    if (!sql_int(1, txn, "SELECT current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')"))
        txn_break(txn, "the database's encoding must be UTF8");
    sql_exec(txn, "BEGIN ISOLATION LEVEL READ COMMITTED");
    /* Nodes may start together, before there is any table to lock. */
    sql_exec(txn, "SELECT pg_advisory_xact_lock(x'54616b6f'::bigint)");

    int64_t version = postgres_stored_format(txn);
    if (version == 0 && pg->options->if_missing)
        txn_break(txn, pg->options->if_missing);
    pg->format = version;
    for (const char *script; (script = format_script(FOLDER, pg->format + 1)); pg->format++) {
        if (pg->format > 0)
            sql_exec(txn, "LOCK TABLE format IN EXCLUSIVE MODE");
        run_script(txn, script);
        sql_exec(txn, "UPDATE format SET version = ?", V(pg->format + 1));
    }
}

int postgres_migrate(struct postgres *pg, struct error *error)
{
    AUTO_POOL pool = {0};

    pg->txn.pool = &pool;
    if (postgres_connect(pg))
        migrate(pg);

    enum store_result result = sql_end(&pg->txn, error);
    /* The scripts' statements are known by addresses that are about to be reused. */
    postgres_hang_up(pg);
    pg->txn.pool = NULL;
    return result == STORE_OK ? 0 : -1;
}
