/* Operations: their history, their replay keys, and the executor's work. */
#include "base/id.h"
#include "store/views.h"

/* clang-format off */
#define FIXED(X)                                                                                   \
    X(id) X(resource_uid) X(previous) X(form) X(space) X(principal) X(action) X(generation)        \
    X(created_at) X(replay_key) X(fingerprint) X(input_names) X(inputs_tag)
#define CHANGING(X)                                                                                \
    X(status) X(effect) X(updated_at) X(retain_until) X(due) X(attempts) X(resend) X(inputs)       \
    X(inputs_expire) X(kept) X(reason) X(message) X(resolved_by)
/* clang-format on */
#define ALL(X) FIXED(X) CHANGING(X)
#define SELECT "SELECT revision" ALL(AS_NAME) " FROM operations "

static bool read_operation(struct rows *rows, struct operation *record)
{
    if (!rows_next(rows))
        return false;
    AS_READ(revision) ALL(AS_READ);
    return true;
}

static bool read_first(struct rows rows, struct operation *record)
{
    bool found = read_operation(&rows, record);

    rows_close(&rows);
    return found;
}

bool store_get_operation_at(struct txn *txn, int64_t seq, struct operation *record)
{
    return read_first(sql_query(txn, SELECT "WHERE seq = ?", V(seq)), record);
}

bool store_get_operation(struct txn *txn, const char *id, struct operation *record)
{
    return store_get_operation_at(txn, id_seq(id), record) && streq(record->id, id);
}

bool store_get_replay(struct txn *txn, struct str replay_key, struct operation *record)
{
    return read_first(sql_query(txn, SELECT "WHERE replay_key = ?", V(replay_key)), record);
}

void store_put_operation(struct txn *txn, struct operation *record)
{
    int64_t seq = id_seq(record->id);

    if (record->revision == 0)
        sql_exec(
            txn,
            "INSERT INTO operations (seq, revision" ALL(AS_NAME) ") VALUES (?, 1" ALL(AS_MARK) ")",
            V(seq) ALL(AS_VALUE));
    else if (!sql_exec(txn,
                       "UPDATE operations SET revision = ?" CHANGING(
                           AS_SET) " WHERE seq = ? AND revision = ?",
                       V(record->revision + 1) CHANGING(AS_VALUE), V(seq), V(record->revision)))
        txn_break(txn, "an Operation changed under its writer");
    record->revision++;
}

/* As for Resources, a page costs the number of runs: here, one for each Space and status. */
#define PAGE(spaces)                                                                               \
    SELECT "WHERE seq IN (SELECT seq FROM operations INDEXED BY operations_by_status"              \
           " WHERE " spaces                                                                        \
           " AND status IN (SELECT column1 FROM (VALUES (0), (1), (2), (3), (4), (5))"             \
           " WHERE ?3 >> column1 & 1) AND seq < ?4"                                                \
           " AND (space IN " SPACES_WITH(1) " OR principal = ?1)"                                  \
                                            " ORDER BY seq DESC LIMIT ?5) ORDER BY seq DESC"

void store_list_operations(struct txn *txn, const struct operation_filter *filter,
                           operation_visitor *visit, void *context)
{
    AUTO_ROWS rows =
        sql_query(txn, filter->space ? PAGE("space = ?2") : PAGE("space IN " SPACES_WITH(3)),
                  V(restricted_to(filter->viewer)), V(filter->space), V(filter->statuses),
                  V(filter->before), V(filter->limit));

    for (struct operation record; read_operation(&rows, &record) && visit(&record, context);)
        ;
}

int64_t store_count_operations(struct txn *txn, enum op_status status)
{
    return sql_int(0, txn,
                   "SELECT count(*) FROM operations WHERE status = ?"
                   " AND space IN (SELECT name FROM spaces WHERE unfinished > 0)",
                   V(status));
}

bool store_next_due(struct txn *txn, int64_t form, const char *after, struct operation *record)
{
    return read_first(
        sql_query(txn,
                  SELECT "WHERE due > 0 AND form = ? AND space > ? ORDER BY space, due LIMIT 1",
                  V(form), V(after)),
        record);
}

bool store_next_with_inputs(struct txn *txn, struct operation *record)
{
    return read_first(
        sql_query(txn, SELECT "WHERE inputs_expire > 0 ORDER BY inputs_expire LIMIT 1"), record);
}

bool store_next_finished(struct txn *txn, struct operation *record)
{
    return read_first(sql_query(txn, SELECT "WHERE status >= 4 ORDER BY retain_until, seq LIMIT 1"),
                      record);
}

void store_delete_operation(struct txn *txn, const struct operation *record)
{
    sql_exec(txn, "DELETE FROM operations WHERE seq = ?", V(id_seq(record->id)));
    if (record->action == ACTION_DELETE && record->status == OP_SUCCEEDED)
        sql_exec(txn, "DELETE FROM resources WHERE seq = ?", V(id_seq(record->resource_uid)));
}
