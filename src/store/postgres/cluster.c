/* Leases, announcements, and the snapshots that every node must see. */
#include "store/cluster.h"

#include "store/backend.h"
#include "store/views.h"

bool store_renew_lease(struct txn *txn, const struct node *node, int64_t seconds)
{
    bool held =
        sql_int(0, txn, "SELECT expires > clock_timestamp() FROM nodes WHERE id = ?", V(node->id));

    sql_exec(txn,
             "INSERT INTO nodes VALUES (?, ?, clock_timestamp() + ? * interval '1 second')"
             " ON CONFLICT (id) DO UPDATE SET expires = excluded.expires",
             V(node->id), V(node->place), V(seconds));
    return held;
}

bool store_has_live_node_besides(struct txn *txn, const char *place)
{
    return sql_int(0, txn, "SELECT 1 FROM nodes WHERE place <> ? AND expires > clock_timestamp()",
                   V(place));
}

bool store_remove_expired_nodes(struct txn *txn)
{
    return sql_count(txn, "DELETE FROM nodes WHERE expires < clock_timestamp()");
}

bool store_remove_nodes_at(struct txn *txn, const char *place)
{
    return sql_count(txn, "DELETE FROM nodes WHERE place = ?", V(place));
}

bool store_next_orphan(struct txn *txn, struct operation *record)
{
    return read_first_operation(
        sql_query(txn, SELECT_OPERATIONS
                  "WHERE node > 0 AND node NOT IN (SELECT id FROM nodes) LIMIT 1"),
        record);
}

/* The last checkpoint's timeline lags behind a promotion, and until then the recovery's has it. */
const char *store_server_identity(struct txn *txn)
{
    AUTO_ROWS rows =
        sql_query(txn, "SELECT concat_ws(' ', system_identifier, oid, 'meta'::regclass::oid,"
                       " greatest(timeline_id, min_recovery_end_timeline))"
                       " FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery(),"
                       " pg_database WHERE datname = current_database()");

    return rows_next(&rows) ? row_text(&rows) : NULL;
}

void store_announce(struct txn *txn, int64_t form)
{
    if (txn->backend->shared)
        sql_exec(txn, "SELECT pg_notify('tako', ?::text)", V(form));
}

struct str store_get_snapshot(struct txn *txn, const char *uid, int64_t generation)
{
    AUTO_ROWS rows =
        sql_query(txn, "SELECT content FROM snapshots WHERE uid = ? AND generation = ?", V(uid),
                  V(generation));

    return rows_next(&rows) ? row_bytes(&rows) : (struct str){0};
}

void store_put_snapshot(struct txn *txn, const char *uid, int64_t generation, struct str content)
{
    sql_exec(txn,
             "INSERT INTO snapshots VALUES (?, ?, ?)"
             " ON CONFLICT (uid, generation) DO UPDATE SET content = excluded.content",
             V(uid), V(generation), V(content));
}

void store_delete_snapshots(struct txn *txn, const char *uid, int64_t first, int64_t last)
{
    sql_exec(txn, "DELETE FROM snapshots WHERE uid = ? AND generation BETWEEN ? AND ?", V(uid),
             V(first), V(last));
}
