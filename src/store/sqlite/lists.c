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

/* Parameters: ?1 the viewer, ?2 the Space, ?3 the name, ?4 the Form, ?5 the last seq, ?6 the limit.
 */
#define IN_SPACE "(?2 IS NULL OR space = ?2)"

/*
 * resources_by_place holds one ascending run for each Space and Form. SQLite leaves a run at its
 * first row that cannot make the page, so a page costs the number of runs, not of Resources.
 */
#define BY_PLACE                                                                                   \
    "resources_by_place WHERE name IS NOT NULL AND form IN (SELECT id FROM forms WHERE ?4 IN (0, " \
    "id))"
#define BY_NAME "resources_by_name WHERE name = ?3 AND " OF_FORM " AND " READABLE

/* SQLite never reorders a CROSS JOIN, and sorting a second time would cost a third more. */
#define PAGE(search)                                                                               \
    "SELECT " VIEW_COLUMNS " FROM (SELECT seq FROM resources INDEXED BY " search                   \
    " AND seq > ?5 ORDER BY seq LIMIT ?6) CROSS JOIN resources USING (seq)"

static const char *search_sql(const struct resource_filter *filter)
{
    if (filter->name)
        return filter->space ? PAGE(BY_NAME " AND space = ?2") : PAGE(BY_NAME);
    return filter->space ? PAGE(BY_PLACE " AND space = ?2")
                         : PAGE(BY_PLACE " AND space IN " SPACES_WITH(1));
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

    if (wanted > 0)
        visit_views(sql_query(txn, search_sql(filter), V(restricted_to(filter->viewer)),
                              V(filter->space), V(filter->name), V(filter->form), V(after),
                              V(wanted)),
                    visit, context);
}

/* Operations lie in one run for each Space and status. */
/* clang-format off */
#define OPERATION_PAGE(spaces)                                                                     \
    SELECT_OPERATIONS "WHERE seq IN (SELECT seq FROM operations INDEXED BY operations_by_status"   \
    " WHERE " spaces " AND status IN"                                                              \
    " (SELECT column1 FROM (VALUES (0), (1), (2), (3), (4), (5)) WHERE ?3 >> column1 & 1)"         \
    " AND seq < ?4 AND (space IN " SPACES_WITH(1) " OR principal = ?1)"                            \
    " ORDER BY seq DESC LIMIT ?5) ORDER BY seq DESC"
/* clang-format on */

const char sqlite_operation_page[] = OPERATION_PAGE("space IN " SPACES_WITH(3));
const char sqlite_operation_page_in_space[] = OPERATION_PAGE("space = ?2");
