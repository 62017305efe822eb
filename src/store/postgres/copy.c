/* Copying a whole store between SQLite and PostgreSQL, whose catalogue says what there is. */
#include "store/copy.h"

#include "store/postgres/postgres.h"

enum {
    MAX_COLUMNS = 40,
    PATIENCE_SECONDS = 3600
};

struct table {
    const char *name, *columns, *marks;
    const char *types; /* a letter for each column: the third of bigint, text or bytea */
};

/* A statement is known by its address, so this one lasts as long as the pool. */
static const char *kept(struct txn *txn, char *sql)
{
    const char *copy = pool_text(txn->pool, sql);

    free(sql);
    return copy;
}

/* Returns whether there was any row. */
static bool copy_rows(struct rows rows, struct txn *to, const char *insert, const char *types)
{
    struct value values[MAX_COLUMNS];
    size_t count = strnlen(types, MAX_COLUMNS);

    while (rows_next(&rows) && !txn_has_failed(to)) {
        for (size_t i = 0; i < count; i++) {
            if (types[i] == 'g')
                values[i] = value_int(row_int(&rows));
            else
                values[i] = (struct value){types[i] == 'x' ? VALUE_TEXT : VALUE_BYTES,
                                           .bytes = row_view(&rows)};
        }
        sql_send(to, &(struct statement){insert, values, count}, false);
    }
    rows_close(&rows);
    return rows.row > 0 && !txn_has_failed(to);
}

static void copy_table(struct txn *from, struct txn *to, const struct table *table)
{
    const char *select = kept(from, xasprintf("SELECT %s FROM %s", table->columns, table->name));
    const char *insert = kept(to, xasprintf("INSERT INTO %s (%s) VALUES (%s)", table->name,
                                            table->columns, table->marks));

    if (!from->backend->shared) {
        copy_rows(sql_query(from, select), to, insert, table->types);
        return;
    }
    /* Or libpq would hold the whole table in memory. */
    const char *fetch = kept(from, xasprintf("FETCH 200 FROM all_%s", table->name));
    sql_count(from, kept(from, xasprintf("DECLARE all_%s CURSOR FOR %s", table->name, select)));
    while (copy_rows(sql_query(from, fetch), to, insert, table->types))
        ;
}

void store_copy(struct txn *from, struct txn *to)
{
    AUTO_ROWS tables = sql_query(
        from->backend->shared ? from : to,
        "SELECT table_name::text, string_agg(column_name, ', '), string_agg(chr(63), ', '),"
        " string_agg(substr(data_type, 3, 1), '') FROM information_schema.columns"
        " WHERE table_schema = 'tako'"
        " AND table_name NOT IN ('format', 'nodes', 'snapshots', 'homes', 'placements')"
        " GROUP BY table_name");

    while (rows_next(&tables)) {
        struct table table = {.name = row_text(&tables)};

        table.columns = row_text(&tables);
        table.marks = row_text(&tables);
        table.types = row_text(&tables);
        copy_table(from, to, &table);
    }
    if (txn_has_failed(from))
        txn_fail(to, from->result, from->error.message);
}

struct txn *server_inspect(const struct store_options *options, struct pool *pool,
                           struct error *error)
{
    struct txn *txn = postgres_backend.open_reader(options);
    txn->pool = pool;
    postgres_of(txn)->patience_seconds = PATIENCE_SECONDS;
    sql_begin(txn);
    /* These queries read everything, once. */
    sql_exec(
        txn,
        "SELECT set_config('work_mem', '512MB', true), set_config('enable_seqscan', 'on', true),"
        " set_config('enable_hashjoin', 'on', true)");

    if (postgres_stored_format(txn) == 0)
        txn_break(txn, "no Host has run on it; check the URL in --store");
    if (!txn_has_failed(txn))
        return txn;
    store_let_go(txn, error);
    error_prefix(error, "cannot read the PostgreSQL store");
    return NULL;
}

struct txn *store_copy_to_server(const struct store_options *options, struct pool *pool,
                                 struct error *error)
{
    struct txn *from = sqlite_backend.open_writer(options, error);
    struct txn *to = from ? postgres_backend.open_writer(options, error) : NULL;

    if (to) {
        from->pool = to->pool = pool;
        sql_begin(to);
        if (store_get_meta(to, "host"))
            txn_break(to, "the database already holds a store, and nothing is overwritten");
        store_copy(from, to);
    }
    sql_disconnect(from);
    return to;
}
