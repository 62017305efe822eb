#include "store/artifacts.h"

#include "base/clock.h"
#include "base/id.h"
#include "store/sql.h"

#include <sys/param.h>

#define INSERT "INSERT INTO artifacts (digest, space, owner, expires, size, unused)"
#define OR_PROLONG " ON CONFLICT (digest, space, owner) DO UPDATE SET expires = ?4"
#define OWNED "(SELECT digest FROM artifacts WHERE owner = ?2)"

static int64_t owner_of(const struct hold *hold)
{
    return hold->owner ? id_seq(hold->owner) : 0;
}

bool store_add_hold(struct txn *txn, const struct hold *hold)
{
    if (sql_int(0, txn, "SELECT due FROM artifact_removals WHERE digest = ?", V(hold->digest)) >
        clock_now())
        return false;
    bool unused = !hold->owner && !store_space_holds(txn, hold->space, hold->digest);

    sql_exec(txn, "DELETE FROM artifact_removals WHERE digest = ?", V(hold->digest));
    sql_exec(txn, INSERT " VALUES (?1, ?2, ?3, ?4, ?5, ?6)" OR_PROLONG, V(hold->digest),
             V(hold->space), V(owner_of(hold)), V(hold->expires), V(hold->size), V(unused));
    return true;
}

json_t *store_share_holds(struct txn *txn, const struct hold *hold, const json_t *digests)
{
    json_t *held = json_object();

    for (size_t i = 0; i < json_array_size(digests); i++)
        sql_exec(txn,
                 INSERT " SELECT digest, space, ?3, ?4, size, 0 FROM artifacts"
                        " WHERE digest = ?1 AND space = ?2 LIMIT 1" OR_PROLONG,
                 V(json_string_value(json_array_get(digests, i))), V(hold->space),
                 V(owner_of(hold)), V(hold->expires));
    if (hold->owner)
        sql_exec(txn,
                 "UPDATE artifacts SET unused = 0"
                 " WHERE digest IN " OWNED " AND space = ?1 AND owner = 0",
                 V(hold->space), V(owner_of(hold)));

    AUTO_ROWS rows =
        sql_query(txn, "SELECT digest FROM artifacts WHERE owner = ? AND expires = ? AND space = ?",
                  V(owner_of(hold)), V(hold->expires), V(hold->space));
    while (rows_next(&rows))
        json_object_set_new(held, row_text(&rows), json_true());
    return held;
}

bool store_space_holds(struct txn *txn, const char *space, const char *digest)
{
    return sql_int(0, txn, "SELECT 1 FROM artifacts WHERE digest = ? AND space = ? LIMIT 1",
                   V(digest), V(space));
}

void store_release_holds(struct txn *txn, const char *space, const char *owner)
{
    sql_exec(
        txn,
        "UPDATE artifacts SET unused = 1 WHERE digest IN " OWNED " AND space = ?1"
        " AND owner = 0 AND NOT EXISTS (SELECT 1 FROM artifacts AS other WHERE"
        " other.digest = artifacts.digest AND other.space = ?1 AND other.owner NOT IN (0, ?2))",
        V(space), V(id_seq(owner)));
    sql_exec(txn,
             "INSERT INTO artifact_removals SELECT digest, 0 FROM artifacts WHERE owner = ?1"
             " AND NOT EXISTS (SELECT 1 FROM artifacts AS other"
             " WHERE other.digest = artifacts.digest AND other.owner <> ?1)",
             V(id_seq(owner)));
    sql_exec(txn, "DELETE FROM artifacts WHERE owner = ?", V(id_seq(owner)));
}

int64_t store_unused_upload_bytes(struct txn *txn, const char *space)
{
    return sql_int(0, txn,
                   "SELECT CAST(coalesce(sum(CASE WHEN size < ?2 THEN ?2 ELSE size END), 0)"
                   " AS bigint) FROM artifacts WHERE space = ?1 AND owner = 0 AND unused = 1",
                   V(space), V(UPLOAD_LEAST_BYTES));
}

/* The rows are each a digest and a Space. */
static void drop_uploads(struct txn *txn, struct rows rows)
{
    json_auto_t *uploads = json_array();

    while (rows_next(&rows)) {
        json_array_append_new(uploads, json_string(row_text(&rows)));
        json_array_append_new(uploads, json_string(row_text(&rows)));
    }
    rows_close(&rows);
    for (size_t i = 0; i < json_array_size(uploads); i += 2) {
        const char *digest = json_string_value(json_array_get(uploads, i));

        sql_exec(txn, "DELETE FROM artifacts WHERE digest = ? AND space = ? AND owner = 0",
                 V(digest), V(json_string_value(json_array_get(uploads, i + 1))));
        sql_exec(txn,
                 "INSERT INTO artifact_removals SELECT ?1, 0"
                 " WHERE NOT EXISTS (SELECT 1 FROM artifacts WHERE digest = ?1)",
                 V(digest));
    }
}

void store_drop_uploads(struct txn *txn, const char *space)
{
    drop_uploads(txn,
                 sql_query(txn, "SELECT digest, space FROM artifacts WHERE owner = 0 AND space = ?",
                           V(space)));
}

void store_expire_uploads(struct txn *txn, int64_t now, int64_t limit)
{
    drop_uploads(txn, sql_query(txn,
                                "SELECT digest, space FROM artifacts"
                                " WHERE owner = 0 AND expires <= ? LIMIT ?",
                                V(now), V(limit)));
}

json_t *store_claim_removals(struct txn *txn, int64_t now, int64_t until, int64_t limit)
{
    json_t *digests = json_array();
    AUTO_ROWS rows = sql_query(txn, "SELECT digest FROM artifact_removals WHERE due <= ? LIMIT ?",
                               V(now), V(limit));

    while (rows_next(&rows))
        json_array_append_new(digests, json_string(row_text(&rows)));
    for (size_t i = 0; i < json_array_size(digests); i++)
        sql_exec(txn, "UPDATE artifact_removals SET due = ? WHERE digest = ?", V(until),
                 V(json_string_value(json_array_get(digests, i))));
    return digests;
}

void store_end_removal(struct txn *txn, const char *digest, int64_t until)
{
    sql_exec(txn, "DELETE FROM artifact_removals WHERE digest = ? AND due = ?", V(digest),
             V(until));
}

void store_unclaim_removals(struct txn *txn)
{
    sql_exec(txn, "UPDATE artifact_removals SET due = 0 WHERE due > 0");
}

int64_t store_next_collection(struct txn *txn)
{
    int64_t expiry = sql_int(
        NEVER, txn, "SELECT expires FROM artifacts WHERE owner = 0 ORDER BY expires LIMIT 1");
    int64_t removal = sql_int(NEVER, txn, "SELECT due FROM artifact_removals ORDER BY due LIMIT 1");

    return MIN(expiry, removal);
}
