/* Operations: their history, their replay keys, and the executor's work. */
#include "base/id.h"
#include "store/backend.h"
#include "store/views.h"

#define SELECT SELECT_OPERATIONS

static const char by_seq[] = SELECT "WHERE seq = ?";
static const char by_replay_key[] = SELECT "WHERE replay_key = ?";
/* clang-format off */
static const char insert[] = "INSERT INTO operations (seq, revision" OPERATION_COLUMNS(AS_NAME) ")"
                             " VALUES (?, 1" OPERATION_COLUMNS(AS_MARK) ")";
static const char update[] = "UPDATE operations SET revision = ?" OPERATION_CHANGING(AS_SET)
                             " WHERE seq = ? AND revision = ?";
/* clang-format on */

static bool read_operation(struct rows *rows, struct operation *record)
{
    if (!rows_next(rows))
        return false;
    AS_READ(revision) OPERATION_COLUMNS(AS_READ);
    return true;
}

bool read_first_operation(struct rows rows, struct operation *record)
{
    bool found = read_operation(&rows, record);

    rows_close(&rows);
    return found;
}

bool store_get_operation_at(struct txn *txn, int64_t seq, struct operation *record)
{
    return read_first_operation(sql_query(txn, by_seq, V(seq)), record);
}

bool store_get_operation(struct txn *txn, const char *id, struct operation *record)
{
    return store_get_operation_at(txn, id_seq(id), record) && streq(record->id, id);
}

bool store_get_replay(struct txn *txn, struct str replay_key, struct operation *record)
{
    return read_first_operation(sql_query(txn, by_replay_key, V(replay_key)), record);
}

void store_foresee_operation(struct txn *txn, const char *id)
{
    sql_foresee(txn, STATEMENT(by_seq, V(id_seq(id))));
}

void store_foresee_replay(struct txn *txn, struct str replay_key)
{
    sql_foresee(txn, STATEMENT(by_replay_key, V(replay_key)));
}

static void forget(struct txn *txn, int64_t seq, const struct operation *record)
{
    sql_forget(txn, STATEMENT(by_seq, V(seq)));
    sql_forget(txn, STATEMENT(by_replay_key, V(record->replay_key)));
}

void store_put_operation(struct txn *txn, struct operation *record)
{
    int64_t seq = id_seq(record->id);

    forget(txn, seq, record);
    if (record->revision == 0)
        sql_exec(txn, insert, V(seq) OPERATION_COLUMNS(AS_VALUE));
    else
        sql_exec_one(txn, update, V(record->revision + 1) OPERATION_CHANGING(AS_VALUE), V(seq),
                     V(record->revision));
    record->revision++;
}

void store_list_operations(struct txn *txn, const struct operation_filter *filter,
                           operation_visitor *visit, void *context)
{
    AUTO_ROWS rows =
        sql_query(txn, txn->backend->operation_page, V(restricted_to(filter->viewer)),
                  V(filter->space), V(filter->statuses), V(filter->before), V(filter->limit));

    for (struct operation record; read_operation(&rows, &record) && visit(&record, context);)
        ;
}

int64_t store_count_operations(struct txn *txn, enum op_status status)
{
    return sql_int(0, txn,
                   "SELECT CAST(coalesce(sum((SELECT count(*) FROM operations"
                   " WHERE space = spaces.name AND status = ?)), 0) AS bigint)"
                   " FROM spaces WHERE unfinished > 0",
                   V(status));
}

bool store_next_due(struct txn *txn, int64_t form, const char *after, struct operation *record)
{
    return read_first_operation(
        sql_query(
            txn, SELECT "WHERE due > 0 AND form = ? AND space > ? ORDER BY space, due, seq LIMIT 1",
            V(form), V(after)),
        record);
}

bool store_next_with_inputs(struct txn *txn, struct operation *record)
{
    return read_first_operation(
        sql_query(txn, SELECT "WHERE inputs_expire > 0 ORDER BY inputs_expire LIMIT 1"), record);
}

bool store_next_finished(struct txn *txn, struct operation *record)
{
    return read_first_operation(
        sql_query(txn, SELECT "WHERE status >= 4 ORDER BY retain_until, seq LIMIT 1"), record);
}

void store_delete_operation(struct txn *txn, const struct operation *record)
{
    forget(txn, id_seq(record->id), record);
    sql_exec(txn, "DELETE FROM operations WHERE seq = ?", V(id_seq(record->id)));
    if (is_v1_space(record->space))
        sql_exec(txn, "DELETE FROM v1_results WHERE seq = ?", V(id_seq(record->id)));
    if (record->action == ACTION_DELETE && record->status == OP_SUCCEEDED)
        store_drop_resource(txn, record->resource_uid);
}
