/* References between Resources. */
#include "base/id.h"
#include "store/views.h"

enum {
    MOST_REACHED = 64
};

void store_put_link(struct txn *txn, const char *source, const char *target, int64_t generation)
{
    sql_exec(txn,
             "INSERT INTO links VALUES (?, ?, ?)"
             " ON CONFLICT (source, target) DO UPDATE SET generation = excluded.generation",
             V(id_seq(source)), V(id_seq(target)), V(generation));
}

void store_drop_links_before(struct txn *txn, const char *source, int64_t generation)
{
    sql_exec(txn, "DELETE FROM links WHERE source = ? AND generation < ?", V(id_seq(source)),
             V(generation));
}

bool store_is_linked_to(struct txn *txn, const char *target)
{
    return sql_int(0, txn, "SELECT 1 FROM links WHERE target = ? LIMIT 1", V(id_seq(target)));
}

bool store_has_link(struct txn *txn, const char *source, const char *target)
{
    return sql_int(0, txn, "SELECT 1 FROM links WHERE source = ? AND target = ?", V(id_seq(source)),
                   V(id_seq(target)));
}

int store_reaches(struct txn *txn, const char *source, const char *target)
{
    AUTO_ROWS rows =
        sql_query(txn,
                  "WITH RECURSIVE reached (seq) AS"
                  " (SELECT ? UNION SELECT target FROM links JOIN reached ON source = seq)"
                  " SELECT seq FROM reached LIMIT ?",
                  V(id_seq(source)), V(MOST_REACHED));
    int count = 0;

    for (; rows_next(&rows); count++)
        if (row_int(&rows) == id_seq(target))
            return true;
    return count < MOST_REACHED ? false : -1;
}

void store_list_dependents(struct txn *txn, const char *target,
                           void (*visit)(struct str uid, void *), void *context)
{
    AUTO_ROWS rows =
        sql_query(txn,
                  "WITH RECURSIVE reached (seq) AS"
                  " (SELECT ? UNION SELECT source FROM links JOIN reached ON target = seq)"
                  " SELECT uid FROM reached JOIN resources USING (seq)",
                  V(id_seq(target)));

    while (rows_next(&rows))
        visit(row_view(&rows), context);
}

void store_list_referrers(struct txn *txn, const char *target, struct span span,
                          resource_visitor *visit, void *context)
{
    visit_views(sql_query(txn,
                          "SELECT " VIEW_COLUMNS " FROM links JOIN resources ON seq = source"
                          " WHERE target = ? AND source > ? ORDER BY source LIMIT ?",
                          V(id_seq(target)), V(id_seq(span.after)), V(span.limit)),
                visit, context);
}

void store_list_referents(struct txn *txn, const char *source, resource_visitor *visit,
                          void *context)
{
    visit_views(sql_query(txn,
                          "SELECT " VIEW_COLUMNS " FROM links JOIN resources ON seq = target"
                          " WHERE source = ?",
                          V(id_seq(source))),
                visit, context);
}
