#include "store/claims.h"

#include "base/id.h"
#include "store/sql.h"

/* A delete that an operator has resolved leaves its claims, so only a live holder counts. */
const char *store_claim_holder(struct txn *txn, const char *kind, const char *name)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT uid FROM claims JOIN resources ON seq = holder"
                               " WHERE kind = ? AND claimed = ? AND name IS NOT NULL",
                               V(kind), V(name));

    return rows_next(&rows) ? row_text(&rows) : NULL;
}

void store_add_claim(struct txn *txn, const char *kind, const char *name, const char *holder)
{
    sql_exec(txn,
             "INSERT INTO claims VALUES (?, ?, ?)"
             " ON CONFLICT (kind, claimed) DO UPDATE SET holder = excluded.holder",
             V(kind), V(name), V(id_seq(holder)));
}

void store_drop_claims(struct txn *txn, const char *holder)
{
    sql_exec(txn, "DELETE FROM claims WHERE holder = ?", V(id_seq(holder)));
}

size_t store_list_claims(struct txn *txn, const char *kind, const char *after, size_t limit,
                         struct claim *claims)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT claimed, uid FROM claims JOIN resources ON seq = holder"
                               " WHERE kind = ? AND claimed > ? AND name IS NOT NULL"
                               " ORDER BY claimed LIMIT ?",
                               V(kind), V(after), V(limit));
    size_t count = 0;

    for (; count < limit && rows_next(&rows); count++) {
        claims[count].name = row_text(&rows);
        claims[count].holder = row_text(&rows);
    }
    return count;
}
