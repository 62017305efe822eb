#include "store/timers.h"

#include "store/backend.h"

#define COLUMNS(X) X(name) X(next) X(owed) X(wake) X(node) X(claim) X(attempts)
#define SELECT "SELECT owner" COLUMNS(AS_NAME) " FROM timers WHERE kind = ?"

static bool read_row(struct rows *rows, struct timer_row *record)
{
    if (!rows_next(rows))
        return false;
    record->owner = row_text(rows);
    COLUMNS(AS_READ)
    return true;
}

bool store_get_timer(struct txn *txn, struct timer_row *row)
{
    AUTO_ROWS rows = sql_query(txn, SELECT " AND owner = ? AND name = ?", V(row->kind),
                               V(row->owner), V(row->name));

    return read_row(&rows, row);
}

void store_put_timer(struct txn *txn, const struct timer_row *row)
{
    const struct timer_row *record = row;

    if (!row->next && !row->owed)
        sql_exec(txn, "DELETE FROM timers WHERE kind = ? AND owner = ? AND name = ?", V(row->kind),
                 V(row->owner), V(row->name));
    else
        sql_exec(txn,
                 "INSERT INTO timers VALUES (?, ?" COLUMNS(
                     AS_MARK) ")"
                              " ON CONFLICT (kind, owner, name) DO UPDATE SET next = excluded.next,"
                              " owed = excluded.owed, wake = excluded.wake, node = excluded.node,"
                              " claim = excluded.claim, attempts = excluded.attempts",
                 V(row->kind), V(row->owner) COLUMNS(AS_VALUE));
}

/* The indexes' conditions differ, or a planner may look for one owner's among everyone's. */
size_t store_first_timers(struct txn *txn, const char *kind, const char *owner, size_t limit,
                          struct timer_row *rows)
{
    AUTO_ROWS found =
        owner ? sql_query(txn, SELECT " AND owner = ? AND wake <> 0 ORDER BY wake LIMIT ?", V(kind),
                          V(owner), V(limit))
              : sql_query(txn, SELECT " AND wake > 0 ORDER BY wake LIMIT ?", V(kind), V(limit));
    size_t count = 0;

    while (count < limit && read_row(&found, &rows[count]))
        rows[count++].kind = kind;
    return count;
}

const char *store_next_timer_owner(struct txn *txn, const char *kind, const char *after)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT owner FROM timers WHERE kind = ? AND owner > ? AND wake <> "
                               "0 ORDER BY owner LIMIT 1",
                               V(kind), V(after));

    return rows_next(&rows) ? row_text(&rows) : NULL;
}

int64_t store_count_timers(struct txn *txn, const char *kind, const char *owner)
{
    return sql_int(0, txn, "SELECT count(*) FROM timers WHERE kind = ? AND owner = ?", V(kind),
                   V(owner));
}

int64_t store_count_owed_timers(struct txn *txn, const char *kind)
{
    return sql_int(0, txn, "SELECT count(*) FROM timers WHERE kind = ? AND owed > 0", V(kind));
}

int64_t store_drop_timers(struct txn *txn, const char *kind, const char *owner, int64_t limit)
{
    return sql_count(txn,
                     "DELETE FROM timers WHERE kind = ?1 AND owner = ?2 AND name IN"
                     " (SELECT name FROM timers WHERE kind = ?1 AND owner = ?2 LIMIT ?3)",
                     V(kind), V(owner), V(limit));
}

void store_hasten_timers(struct txn *txn, const char *kind, const char *owner, int64_t now)
{
    sql_exec(txn,
             "UPDATE timers SET attempts = 1, wake = CASE WHEN wake > ?3 THEN ?3 ELSE wake END"
             " WHERE kind = ?1 AND owner = ?2 AND attempts > 1",
             V(kind), V(owner), V(now));
}

#define RELEASE "UPDATE timers SET wake = owed, node = 0, claim = 0 WHERE node > 0 AND node <> ?"

void store_release_orphaned_timers(struct txn *txn, int64_t this_node)
{
    if (txn->backend->shared)
        sql_exec(txn, RELEASE " AND node NOT IN (SELECT id FROM nodes)", V(this_node));
    else
        sql_exec(txn, RELEASE, V(this_node));
}
