/*
 * Pages of Resources, from one index besides that of names, because each index slows every create
 * and delete. Where most rows match, the table itself is the quickest list; where few do, the
 * index is. A page starts on the table and changes over once it misses too often.
 */
#include "base/id.h"
#include "store/sqlite/sqlite.h"
#include "store/views.h"

enum {
    FIRST_MISSES = 6,
    MISSES_PER_MATCH = 2
};

/* Parameters: ?1 the viewer, ?2 the Space, ?3 the name, ?4 the Form, ?5 the last seq. */
#define IN_SPACE "(?2 IS NULL OR space = ?2)"

/*
 * These offer seqs to the shortlist, and their counts mean nothing.
 * resources_by_place holds one ascending run for each Space and Form. We leave a run at its first
 * row that cannot make the page, so a page costs the number of runs, not of Resources.
 */
/* clang-format off */
#define PLACED                                                                                     \
    " FROM resources INDEXED BY resources_by_place WHERE name IS NOT NULL AND space = readable.name"
#define RUN(form) "(SELECT 1" PLACED " AND form = " form " AND seq > ?5 AND NOT offer(seq))"
#define ONE_FORM(spaces) "SELECT count(" RUN("?4") ") FROM " spaces " AS readable"
/* Most Spaces use few of the Forms. */
#define ANY_FORM(spaces)                                                                           \
    "SELECT count(" RUN("forms.id") ") FROM " spaces " AS readable CROSS JOIN forms"               \
    " WHERE forms.id BETWEEN (SELECT min(form)" PLACED ") AND (SELECT max(form)" PLACED ")"
#define ONE_SPACE "(SELECT ?2 AS name)"
#define BY_NAME                                                                                    \
    "SELECT count(offer(seq)) FROM resources INDEXED BY resources_by_name"                         \
    " WHERE name = ?3 AND seq > ?5 AND " OF_FORM " AND " READABLE
/* clang-format on */

static const char *search_sql(const struct resource_filter *filter)
{
    if (filter->name)
        return filter->space ? BY_NAME " AND space = ?2" : BY_NAME;
    if (filter->form)
        return filter->space ? ONE_FORM(ONE_SPACE) : ONE_FORM(SPACES_WITH(1));
    return filter->space ? ANY_FORM(ONE_SPACE) : ANY_FORM(SPACES_WITH(1));
}

/* Advances `after`, and returns how many are still to be found. */
static int64_t walk_table(struct txn *txn, const struct resource_filter *filter, int64_t *after,
                          resource_visitor *visit, void *context)
{
    int64_t wanted = filter->span.limit;
    AUTO_ROWS rows =
        sql_query(txn,
                  "SELECT seq, name IS NOT NULL AND " IN_SPACE " AND " OF_FORM " AND " READABLE
                  ", " VIEW_COLUMNS " FROM resources WHERE seq > ?5 ORDER BY seq",
                  V(restricted_to(filter->viewer)), V(filter->space), V(filter->name),
                  V(filter->form), V(*after));

    for (int misses_left = FIRST_MISSES; misses_left > 0 && wanted > 0; misses_left--) {
        if (!rows_next(&rows))
            return 0;
        *after = row_int(&rows);
        if (row_int(&rows)) {
            wanted = visit_view(&rows, visit, context) ? wanted - 1 : 0;
            misses_left += 1 + MISSES_PER_MATCH;
        }
    }
    return wanted;
}

void sqlite_list_resources(struct txn *txn, const struct resource_filter *filter,
                           resource_visitor *visit, void *context)
{
    int64_t after = id_seq(filter->span.after);
    int64_t wanted =
        filter->name ? filter->span.limit : walk_table(txn, filter, &after, visit, context);

    if (wanted <= 0)
        return;
    AUTO_FREE int64_t *seqs = xcalloc(wanted, sizeof *seqs);

    shortlist_begin(txn, seqs, wanted);
    sql_count(txn, search_sql(filter), V(restricted_to(filter->viewer)), V(filter->space),
              V(filter->name), V(filter->form), V(after));
    visit_views(sql_query(txn, "SELECT " VIEW_COLUMNS " FROM shortlist CROSS JOIN resources"
                               " ON seq = shortlist.rowid"),
                visit, context);
}

/* SQLite leaves a run at its first row that cannot make the page. */
/* clang-format off */
const char sqlite_operation_page[] =
    SELECT_OPERATIONS "WHERE seq IN (SELECT seq FROM " OPERATION_RUNS
    " CROSS JOIN operations INDEXED BY operations_by_status USING (space, status, principal)"
    " WHERE seq < ?4 ORDER BY seq DESC LIMIT ?5) ORDER BY seq DESC";
/* clang-format on */
