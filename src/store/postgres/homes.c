#include "store/homes.h"

#include "base/id.h"
#include "store/postgres/postgres.h"

#include <netdb.h>

enum {
    PIN_PATIENCE_SECONDS = 3600
};

#define COLUMNS(X) X(label) X(inode) X(address) X(generation) X(node) X(has_blobs) X(given_up)
#define IS_LIVE "EXISTS (SELECT FROM nodes WHERE nodes.id = node AND expires > clock_timestamp())"
#define SELECT_HOMES "SELECT id" COLUMNS(AS_NAME) ", " IS_LIVE "::int::bigint FROM homes "
#define PLACED "FROM placements JOIN resources ON seq = resource AND name IS NOT NULL "
#define PIN_LOCK "1415670639, 1" /* "Tako" */

static bool read_home(struct rows *rows, struct home *record)
{
    if (!rows_next(rows))
        return false;
    record->id = row_text(rows);
    COLUMNS(AS_READ)
    record->is_live = row_int(rows);
    return true;
}

struct homes store_list_homes(struct txn *txn)
{
    AUTO_ROWS rows = sql_query(txn, SELECT_HOMES "ORDER BY id");
    AUTO_BUF all = {0};

    for (struct home home; read_home(&rows, &home);)
        buf_add(&all, &home, sizeof home);
    return (struct homes){pool_copy(txn_pool(txn), buf_str(&all).ptr, all.len),
                          all.len / sizeof(struct home)};
}

bool store_get_home(struct txn *txn, const char *id, struct home *record)
{
    AUTO_ROWS rows = sql_query(txn, SELECT_HOMES "WHERE id = ?", V(id));

    return read_home(&rows, record);
}

bool store_get_home_of_blobs(struct txn *txn, struct home *record)
{
    AUTO_ROWS rows = sql_query(txn, SELECT_HOMES "WHERE has_blobs > 0");

    return read_home(&rows, record);
}

bool store_get_home_of(struct txn *txn, const char *uid, struct home *record)
{
    AUTO_ROWS rows =
        sql_query(txn, SELECT_HOMES "WHERE id = (SELECT home FROM placements WHERE resource = ?)",
                  V(id_seq(uid)));

    return read_home(&rows, record);
}

void store_put_home(struct txn *txn, const struct home *record)
{
    sql_exec(txn,
             "INSERT INTO homes (id" COLUMNS(AS_NAME) ") VALUES (?" COLUMNS(
                 AS_MARK) ")"
                          " ON CONFLICT (id) DO UPDATE SET id = excluded.id" COLUMNS(AS_EXCLUDED),
             V(record->id) COLUMNS(AS_VALUE));
}

void store_delete_home(struct txn *txn, const char *id)
{
    sql_exec(txn, "DELETE FROM placements WHERE home = ?", V(id));
    sql_exec(txn, "DELETE FROM homes WHERE id = ?", V(id));
}

void store_place(struct txn *txn, const char *uid, const char *home)
{
    sql_exec(txn,
             "INSERT INTO placements VALUES (?, ?)"
             " ON CONFLICT (resource) DO UPDATE SET home = excluded.home",
             V(id_seq(uid)), V(home));
}

void store_place_form(struct txn *txn, const char *url, const char *home)
{
    sql_exec(txn,
             "INSERT INTO placements SELECT seq, ? FROM resources WHERE name IS NOT NULL"
             " AND form = (SELECT id FROM forms WHERE url = ?)",
             V(home), V(url));
}

int64_t store_count_placed(struct txn *txn, const char *home)
{
    return sql_int(0, txn, "SELECT count(*) " PLACED "WHERE home = ?", V(home));
}

void store_scan_placed(struct txn *txn, const char *home, void (*visit)(const char *uid, void *),
                       void *context)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT uid " PLACED "WHERE home = ? ORDER BY seq", V(home));

    rows_visit_texts(&rows, visit, context);
}

int64_t store_count_stranded(struct txn *txn)
{
    return sql_int(0, txn,
                   "SELECT count(*) " PLACED "WHERE home IN"
                   " (SELECT id FROM homes WHERE given_up > 0 OR NOT " IS_LIVE ")");
}

bool store_uses_blobs(struct txn *txn)
{
    return sql_int(0, txn,
                   "SELECT EXISTS (SELECT FROM parts) OR EXISTS (SELECT FROM artifacts)"
                   " OR EXISTS (SELECT FROM artifact_removals)");
}

struct txn *store_pin_blobs(const struct store_options *options, struct pool *pool)
{
    struct txn *txn = postgres_backend.open_reader(options);

    txn->pool = pool;
    postgres_of(txn)->patience_seconds = PIN_PATIENCE_SECONDS;
    if (postgres_connect(postgres_of(txn)))
        sql_count(txn, "SELECT pg_advisory_lock_shared(" PIN_LOCK ")");
    return txn;
}

/* Writers take turns, so only a pin can be in the way. */
bool store_blobs_are_pinned(struct txn *txn)
{
    return txn->backend->shared &&
           !sql_int(1, txn, "SELECT pg_try_advisory_xact_lock(" PIN_LOCK ")");
}

void store_own_address(struct txn *txn, struct buf *out)
{
    struct sockaddr_storage own = {0};
    socklen_t len = sizeof own;
    char text[NI_MAXHOST];

    if (getsockname(PQsocket(postgres_of(txn)->conn), (struct sockaddr *)&own, &len) == 0 &&
        own.ss_family != AF_UNIX &&
        getnameinfo((struct sockaddr *)&own, len, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
        buf_puts(out, text);
}
