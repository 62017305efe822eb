/*
 * Pages: the head of each run of an index, merged. See sqlite/lists.c for the parameters.
 * A run is written as a range of two columns. Ordered by `seq` alone, the planner may prefer to
 * filter the whole primary key, once for each run.
 */
#include "base/id.h"
#include "store/postgres/postgres.h"
#include "store/views.h"

/* clang-format off */
/* ?7 is the last seq to look at. */
#define NEXT_ROWS \
    "SELECT " VIEW_COLUMNS " FROM resources WHERE seq > ?5 AND seq <= ?7 AND name || '' <> ''" \
    " AND " OF_FORM " AND " READABLE " ORDER BY seq LIMIT ?6"

/* A Space has few of the Forms, so each that it has is found by one probe of the index. */
#define NEXT_FORM(space, after) \
    "(SELECT min(form) FROM resources WHERE space = " space " AND form > " after \
    " AND name IS NOT NULL)"
#define MERGED(spaces) \
    "WITH RECURSIVE runs (space, form) AS (SELECT space, CASE WHEN ?4 <> 0 THEN ?4" \
    " ELSE " NEXT_FORM("readable.space", "0") " END FROM " spaces " AS readable (space) UNION ALL" \
    " SELECT space, " NEXT_FORM("runs.space", "runs.form") " FROM runs WHERE ?4 = 0 AND form > 0)" \
    " SELECT " VIEW_COLUMNS " FROM (SELECT run.seq FROM runs," \
    " LATERAL (SELECT seq FROM resources WHERE space = runs.space AND form <= runs.form" \
    " AND (form, seq) > (runs.form, ?5) AND name IS NOT NULL ORDER BY form, seq LIMIT ?6) AS run" \
    " WHERE ?4 <> 0 OR form IN (SELECT id FROM forms WHERE url NOT LIKE '" V1_TARGET "%')" \
    " ORDER BY run.seq LIMIT ?6) AS page JOIN resources USING (seq) ORDER BY seq"
/* Sorting by an expression keeps the planner on the index of names. */
#define NAMED(condition) \
    "SELECT " VIEW_COLUMNS " FROM resources WHERE name = ?3 AND " OF_FORM " AND " READABLE condition \
    " AND seq + 0 > ?5 ORDER BY seq + 0 LIMIT ?6"
/* clang-format on */

static const char *page_sql(const struct resource_filter *filter)
{
    if (filter->name)
        return filter->space ? NAMED(" AND space = ?2") : NAMED("");
    return filter->space ? MERGED("(SELECT ?2 COLLATE \"C\")") : MERGED(SPACES_WITH(1));
}

/* Where most rows match, the next few fill the page, however many Spaces there are. */
static int64_t walk_table(struct txn *txn, const struct resource_filter *filter, int64_t *after,
                          resource_visitor *visit, void *context)
{
    int64_t wanted = filter->span.limit;
    int64_t last = sql_int(INT64_MAX, txn,
                           "SELECT seq FROM resources WHERE seq > ? ORDER BY seq LIMIT 1 OFFSET ?",
                           V(*after), V(2 * wanted));
    AUTO_ROWS rows = sql_query(txn, NEXT_ROWS, V(restricted_to(filter->viewer)), V(filter->space),
                               V(filter->name), V(filter->form), V(*after), V(wanted), V(last));

    while (wanted > 0 && rows_next(&rows))
        wanted = visit_view(&rows, visit, context) ? wanted - 1 : 0;
    *after = last;
    return last == INT64_MAX ? 0 : wanted;
}

void postgres_list_resources(struct txn *txn, const struct resource_filter *filter,
                             resource_visitor *visit, void *context)
{
    int64_t after = id_seq(filter->span.after), wanted = filter->span.limit;

    if (!filter->name && !filter->space)
        wanted = walk_table(txn, filter, &after, visit, context);
    if (wanted > 0)
        visit_views(sql_query(txn, page_sql(filter), V(restricted_to(filter->viewer)),
                              V(filter->space), V(filter->name), V(filter->form), V(after),
                              V(wanted)),
                    visit, context);
}

/* clang-format off */
const char postgres_operation_page[] =
    SELECT_OPERATIONS "JOIN (SELECT run.seq FROM " OPERATION_RUNS ","
    " LATERAL (SELECT seq FROM operations WHERE space = runs.space AND status = runs.status"
    " AND principal >= runs.principal AND (principal, seq) < (runs.principal, ?4)"
    " ORDER BY principal DESC, seq DESC LIMIT ?5) AS run"
    " ORDER BY run.seq DESC LIMIT ?5) AS page USING (seq) ORDER BY seq DESC";
/* clang-format on */
