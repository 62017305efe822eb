/* Single Resources. */
#include "base/id.h"
#include "store/records.h"
#include "store/sql.h"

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
