/* Copying a whole store between SQLite and PostgreSQL, whose catalogue says what there is. */
#include "store/copy.h"

#include "store/postgres/postgres.h"
#include "store/scan.h"

#include <endian.h>

enum {
    MAX_COLUMNS = 40,
    PIECE_BYTES = 1 << 16,
    PATIENCE_SECONDS = 3600
};

#define NOT_EMPTY "the database already holds a store, and nothing is overwritten"

struct table {
    const char *name, *columns, *marks;
    const char *types; /* a letter for each column: the third of bigint, text or bytea */
};

static struct value read_value(struct rows *rows, char type)
{
    if (type == 'g')
        return value_int(row_int(rows));
    return (struct value){type == 'x' ? VALUE_TEXT : VALUE_BYTES, .bytes = row_view(rows)};
}

static void insert_rows(struct scan *scan, struct txn *to, const struct table *table)
{
    const char *insert = pool_printf(to->pool, "INSERT INTO %s (%s) VALUES (%s)", table->name,
                                     table->columns, table->marks);
    struct value values[MAX_COLUMNS];
    size_t count = strnlen(table->types, MAX_COLUMNS);

    while (!txn_has_failed(to) && scan_next(scan)) {
        for (size_t i = 0; i < count; i++)
            values[i] = read_value(&scan->rows, table->types[i]);
        sql_send(to, &(struct statement){insert, values, count}, false);
    }
}

static void put_value(struct buf *out, struct value value)
{
    uint64_t integer = htobe64((uint64_t)value.integer);
    struct str bytes = value.type == VALUE_INT ? (struct str){(char *)&integer, 8} : value.bytes;
    uint32_t length = htobe32(bytes.ptr ? (uint32_t)bytes.len : UINT32_MAX);

    buf_add(out, &length, sizeof length);
    buf_put(out, bytes);
}

/*
 * Until rows are frozen or vacuumed, every scan of an index reads them too. COPY freezes only into
 * a table that its transaction has emptied. The cascade is to `placements`, for `resources`.
 */
static void ready_to_freeze(struct txn *txn, const char *table)
{
    if (sql_int(0, txn, pool_printf(txn->pool, "SELECT 1 FROM %s LIMIT 1", table)))
        txn_break(txn, NOT_EMPTY);
    sql_exec(txn, pool_printf(txn->pool, "TRUNCATE %s CASCADE", table));
}

/* In COPY's binary format, which the server takes several times as fast as INSERTs. */
static void load_rows(struct scan *scan, struct postgres *to, const struct table *table)
{
    AUTO_FREE char *copy =
        xasprintf("COPY %s (%s) FROM STDIN (FORMAT binary, FREEZE)", table->name, table->columns);
    uint16_t count = htobe16((uint16_t)strlen(table->types));
    AUTO_BUF data = {0};

    if (!scan_next(scan))
        return;
    ready_to_freeze(&to->txn, table->name);
    postgres_begin_copy(to, copy);
    buf_put(&data, STR("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"));
    do {
        buf_add(&data, &count, sizeof count);
        for (const char *type = table->types; *type; type++)
            put_value(&data, read_value(&scan->rows, *type));
        if (data.len >= PIECE_BYTES) {
            postgres_put_copy(to, buf_str(&data));
            buf_truncate(&data, 0);
        }
    } while (!txn_has_failed(&to->txn) && scan_next(scan));
    buf_put(&data, STR("\377\377"));
    postgres_put_copy(to, buf_str(&data));
    postgres_end_copy(to);
    sql_exec(&to->txn, pool_printf(to->txn.pool, "ANALYZE %s", table->name));
}

static void copy_table(struct txn *from, struct txn *to, const struct table *table)
{
    const char *select = pool_printf(from->pool, "SELECT %s FROM %s", table->columns, table->name);
    AUTO_SCAN scan = scan_start(from, table->name, select);

    if (to->backend->shared)
        load_rows(&scan, postgres_of(to), table);
    else
        insert_rows(&scan, to, table);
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
        " set_config('enable_hashjoin', 'on', true),"
        " set_config('max_parallel_workers_per_gather', NULL, true)");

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
            txn_break(to, NOT_EMPTY);
        store_copy(from, to);
    }
    sql_disconnect(from);
    return to;
}
