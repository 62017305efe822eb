/* Resources. */
#include "base/id.h"
#include "store/views.h"

/* clang-format off */
#define FIXED(X) X(uid) X(space) X(name) X(form) X(offering) X(parameters)
#define CHANGING(X)                                                                                \
    X(document) X(spec_len) X(observed_len) X(output_len) X(generation) X(observed_generation)     \
    X(observed_at) X(phase) X(last_operation) X(retain_until) X(fence) X(state) X(kept)
/* clang-format on */
#define ALL(X) FIXED(X) CHANGING(X)

bool store_get_resource(struct txn *txn, const char *uid, struct resource *record)
{
    AUTO_ROWS found =
        sql_query(txn, "SELECT revision" ALL(AS_NAME) " FROM resources WHERE seq = ? AND uid = ?",
                  V(id_seq(uid)), V(uid));
    struct rows *rows = &found;

    if (!rows_next(rows))
        return false;
    AS_READ(revision) ALL(AS_READ);
    return true;
}

bool store_view_resource(struct txn *txn, const char *uid, const char **space,
                         struct resource_view *view)
{
    AUTO_ROWS rows =
        sql_query(txn, "SELECT space, offering, document FROM resources WHERE seq = ? AND uid = ?",
                  V(id_seq(uid)), V(uid));

    if (!rows_next(&rows))
        return false;
    *space = row_text(&rows);
    view->uid = str_of(uid);
    view->offering = row_bytes(&rows);
    view->document = row_bytes(&rows);
    return true;
}

bool store_has_name(struct txn *txn, const char *space, const char *name)
{
    return sql_int(0, txn, "SELECT 1 FROM resources WHERE name = ? AND space = ?", V(name),
                   V(space));
}

bool store_space_has_resources(struct txn *txn, const char *space)
{
    return sql_int(0, txn, "SELECT 1 FROM resources WHERE space = ? AND name IS NOT NULL LIMIT 1",
                   V(space));
}

/* SQLite rewrites the index of any column that an UPDATE names, so only a deletion names `name`. */
#define UPDATE(more)                                                                               \
    "UPDATE resources SET revision = ?" CHANGING(AS_SET) more " WHERE seq = ? AND revision = ?"

void store_put_resource(struct txn *txn, struct resource *record)
{
    int64_t seq = id_seq(record->uid);

    if (record->revision == 0)
        sql_exec(
            txn,
            "INSERT INTO resources (seq, revision" ALL(AS_NAME) ") VALUES (?, 1" ALL(AS_MARK) ")",
            V(seq) ALL(AS_VALUE));
    else if (!sql_exec(txn,
                       record->name ? UPDATE("")
                                    : UPDATE(", name = NULL, offering = NULL, parameters = NULL"),
                       V(record->revision + 1) CHANGING(AS_VALUE), V(seq), V(record->revision)))
        txn_break(txn, "a Resource changed under its writer");
    record->revision++;
}

void visit_views(struct rows rows, resource_visitor *visit, void *context)
{
    while (rows_next(&rows)) {
        struct resource_view view = {.uid = row_view(&rows)};

        view.offering = row_view(&rows);
        view.document = row_view(&rows);
        if (!visit(&view, context))
            break;
    }
    rows_close(&rows);
}

/*
 * resources_by_place holds one ascending run for each Space and Form. SQLite leaves a run at its
 * first row that cannot make the page, so a page costs the number of runs, not of Resources.
 */
#define PAGE(index, conditions)                                                                    \
    "SELECT " VIEW_COLUMNS                                                                         \
    " FROM resources WHERE seq IN (SELECT seq FROM resources INDEXED BY " index                    \
    " WHERE " conditions " AND seq > ?5 ORDER BY seq LIMIT ?6) ORDER BY seq"
#define READABLE SPACES_WITH(1)
#define THE_FORMS "form IN (SELECT id FROM forms WHERE ?4 IN (0, id)) AND name IS NOT NULL"
#define THE_NAME "name = ?3 AND (?4 = 0 OR form = ?4)"
#define MAY_READ_IT                                                                                \
    "(?1 IS NULL OR EXISTS (SELECT 1 FROM grants WHERE principal = ?1"                             \
    " AND grants.space = resources.space AND permissions & 1 <> 0))"

static const char *page_sql(const struct resource_filter *filter)
{
    if (filter->name && filter->space)
        return PAGE("resources_by_name", THE_NAME " AND space = ?2 AND " MAY_READ_IT);
    if (filter->name)
        return PAGE("resources_by_name", THE_NAME " AND " MAY_READ_IT);
    if (filter->space)
        return PAGE("resources_by_place", "space = ?2 AND " THE_FORMS);
    return PAGE("resources_by_place", "space IN " READABLE " AND " THE_FORMS);
}

void store_list_resources(struct txn *txn, const struct resource_filter *filter,
                          resource_visitor *visit, void *context)
{
    visit_views(sql_query(txn, page_sql(filter), V(restricted_to(filter->viewer)), V(filter->space),
                          V(filter->name), V(filter->form), V(id_seq(filter->after)),
                          V(filter->limit)),
                visit, context);
}
