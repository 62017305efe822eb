/* Resources. */
#include "base/id.h"
#include "store/backend.h"
#include "store/maintenance.h"
#include "store/scan.h"
#include "store/views.h"

/* clang-format off */
#define FIXED(X) X(uid) X(space) X(name) X(form) X(offering) X(parameters)
#define CHANGING(X)                                                                                \
    X(document) X(spec_len) X(observed_len) X(output_len) X(generation) X(observed_generation)     \
    X(observed_at) X(phase) X(last_operation) X(retain_until) X(fence) X(state) X(kept)
#define ALL(X) FIXED(X) CHANGING(X)

static const char whole[] = "SELECT revision" ALL(AS_NAME) " FROM resources WHERE seq = ? AND uid = ?";
static const char every[] = "SELECT seq, revision" ALL(AS_NAME) " FROM resources WHERE name || '' IS NOT NULL";
static const char viewed[] = "SELECT space, offering, document FROM resources WHERE seq = ? AND uid = ?";
static const char named[] = "SELECT 1 FROM resources WHERE name = ? AND space = ?";
static const char insert[] = "INSERT INTO resources (seq, revision" ALL(AS_NAME) ")"
                             " VALUES (?, 1" ALL(AS_MARK) ")";
/* SQLite rewrites the index of any column that an UPDATE names, so only a deletion names `name`. */
#define UPDATE(more)                                                                               \
    "UPDATE resources SET revision = ?" CHANGING(AS_SET) more " WHERE seq = ? AND revision = ?"
static const char update[] = UPDATE("");
static const char bury[] =
    UPDATE(", former_name = name, name = NULL, offering = NULL, parameters = NULL");
/* clang-format on */

void store_foresee_resource(struct txn *txn, const char *uid)
{
    sql_foresee(txn, STATEMENT(whole, V(id_seq(uid)), V(uid)));
}

void store_foresee_view(struct txn *txn, const char *uid)
{
    sql_foresee(txn, STATEMENT(viewed, V(id_seq(uid)), V(uid)));
}

void store_foresee_name(struct txn *txn, const char *space, const char *name)
{
    sql_foresee(txn, STATEMENT(named, V(name), V(space)));
}

static void read_resource(struct rows *rows, struct resource *record)
{
    AS_READ(revision) ALL(AS_READ);
}

bool store_get_resource(struct txn *txn, const char *uid, struct resource *record)
{
    AUTO_ROWS rows = sql_query(txn, whole, V(id_seq(uid)), V(uid));

    if (!rows_next(&rows))
        return false;
    read_resource(&rows, record);
    return true;
}

void store_scan_resources(struct txn *txn, scan_visitor *visit, void *context)
{
    struct pool *outer = txn_pool(txn);
    AUTO_SCAN scan = scan_start(txn, "resources", every);

    while (scan_next(&scan)) {
        int64_t seq = row_int(&scan.rows);
        struct resource record = {0};
        AUTO_POOL pool = {0};

        txn_use_pool(txn, &pool);
        read_resource(&scan.rows, &record);
        visit(seq, &record, context);
        txn_use_pool(txn, outer);
    }
}

bool store_view_resource(struct txn *txn, const char *uid, const char **space,
                         struct resource_view *view)
{
    AUTO_ROWS rows = sql_query(txn, viewed, V(id_seq(uid)), V(uid));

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
    if (!sql_int(0, txn, named, V(name), V(space)))
        return false;
    /* A deletion doesn't forget the name that it frees, so a foreseen yes is asked again. */
    sql_forget(txn, STATEMENT(named, V(name), V(space)));
    return sql_int(0, txn, named, V(name), V(space));
}

bool store_space_has_resources(struct txn *txn, const char *space)
{
    return sql_int(0, txn, "SELECT 1 FROM resources WHERE space = ? AND name IS NOT NULL LIMIT 1",
                   V(space));
}

void store_put_resource(struct txn *txn, struct resource *record)
{
    int64_t seq = id_seq(record->uid);

    sql_forget(txn, STATEMENT(whole, V(seq), V(record->uid)));
    if (record->revision == 0) {
        sql_forget(txn, STATEMENT(named, V(record->name), V(record->space)));
        sql_exec(txn, insert, V(seq) ALL(AS_VALUE));
    } else {
        sql_exec_one(txn, record->name ? update : bury, V(record->revision + 1) CHANGING(AS_VALUE),
                     V(seq), V(record->revision));
    }
    record->revision++;
}

void store_drop_resource(struct txn *txn, const char *uid)
{
    sql_forget(txn, STATEMENT(whole, V(id_seq(uid)), V(uid)));
    sql_exec(txn, "DELETE FROM resources WHERE seq = ?", V(id_seq(uid)));
}

bool visit_view(struct rows *rows, resource_visitor *visit, void *context)
{
    struct resource_view view = {.uid = row_view(rows)};

    view.offering = row_view(rows);
    view.document = row_view(rows);
    return visit(&view, context);
}

void visit_views(struct rows rows, resource_visitor *visit, void *context)
{
    while (rows_next(&rows) && visit_view(&rows, visit, context))
        ;
    rows_close(&rows);
}

void store_list_resources(struct txn *txn, const struct resource_filter *filter,
                          resource_visitor *visit, void *context)
{
    txn->backend->list_resources(txn, filter, visit, context);
}
