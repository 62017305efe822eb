/* Operations: their history, their replay keys, and the executor's work. */
#include "base/id.h"
#include "store/backend.h"
#include "store/views.h"

enum {
    PURGED_AT_ONCE = 256,  /* so that other writes are not held up */
    SPACES_FOR_A_PROBE = 8 /* that many cost less to pass than one probe of an index does */
};

#define SELECT SELECT_OPERATIONS

static const char by_seq[] = SELECT "WHERE seq = ?";
static const char by_replay_key[] = SELECT "WHERE replay_key = ?";
/* clang-format off */
static const char insert[] = "INSERT INTO operations (seq, revision" OPERATION_COLUMNS(AS_NAME) ")"
                             " VALUES (?, 1" OPERATION_COLUMNS(AS_MARK) ")";
static const char update[] = "UPDATE operations SET revision = ?" OPERATION_CHANGING(AS_SET)
                             " WHERE seq = ? AND revision = ?";
/* ?1 to ?3 are as in OPERATION_RUNS. ?4 and ?6 bound the seq, and ?5 is the limit. */
static const char newest[] =
    SELECT "WHERE seq < ?4 AND seq >= ?6 AND (?2 IS NULL OR space = ?2)"
    " AND (?3 >> CAST(status AS integer)) & 1 = 1 AND " MAY_FOLLOW("operations")
    " AND (SELECT 1 FROM spaces WHERE name = operations.space) = 1 ORDER BY seq DESC LIMIT ?5";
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

/* Returns how many more are wanted. */
static int64_t visit_operations(struct rows rows, int64_t wanted, operation_visitor *visit,
                                void *context)
{
    for (struct operation record; wanted > 0 && read_operation(&rows, &record);)
        wanted = visit(&record, context) ? wanted - 1 : 0;
    rows_close(&rows);
    return wanted;
}

/*
 * The index starts with the Space, so a status costs a probe in each. But Spaces count their
 * unfinished Operations: passing over the counts is quicker, unless the viewer has few of them.
 */
static bool skips_idle_spaces(struct txn *txn, const struct operation_filter *filter)
{
    const struct principal *viewer = filter->viewer;

    if (filter->space || filter->statuses & (1U << OP_SUCCEEDED | 1U << OP_FAILED))
        return false;
    return !viewer || viewer->admin ||
           !sql_int(0, txn, "SELECT 1 FROM spaces ORDER BY name LIMIT 1 OFFSET ?",
                    V(viewer->grant_count * SPACES_FOR_A_PROBE));
}

/* Where most rows match, the table's newest fill the page, however many runs there are. */
void store_list_operations(struct txn *txn, const struct operation_filter *filter,
                           operation_visitor *visit, void *context)
{
    const char *viewer = restricted_to(filter->viewer);
    int64_t oldest = sql_int(
        0, txn, "SELECT seq FROM operations WHERE seq < ? ORDER BY seq DESC LIMIT 1 OFFSET ?",
        V(filter->before), V(2 * filter->limit));
    int64_t wanted =
        visit_operations(sql_query(txn, newest, V(viewer), V(filter->space), V(filter->statuses),
                                   V(filter->before), V(filter->limit), V(oldest)),
                         filter->limit, visit, context);

    if (wanted > 0 && oldest > 0)
        visit_operations(sql_query(txn, txn->backend->operation_page, V(viewer), V(filter->space),
                                   V(filter->statuses), V(oldest), V(wanted),
                                   V(skips_idle_spaces(txn, filter))),
                         wanted, visit, context);
}

#define OVER_SPACES(count)                                                                         \
    "SELECT CAST(coalesce(sum(" count "), 0) AS bigint) FROM spaces WHERE unfinished > 0"
#define WITH_STATUS(which)                                                                         \
    "(SELECT count(*) FROM operations WHERE space = name AND status " which ")"

/* The queued, of which there may be very many, are the unfinished that have no other status. */
int64_t store_count_operations(struct txn *txn, enum op_status status)
{
    if (status == OP_QUEUED)
        return sql_int(0, txn, OVER_SPACES("unfinished - " WITH_STATUS("BETWEEN 1 AND 3")));
    return sql_int(0, txn, OVER_SPACES(WITH_STATUS("= ?")), V(status));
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

bool store_purge_operations(struct txn *txn, const char *space)
{
    AUTO_ROWS rows = sql_query(txn, SELECT "WHERE space = ? ORDER BY status LIMIT ?", V(space),
                               V(PURGED_AT_ONCE));
    int count = 0;

    for (struct operation record; read_operation(&rows, &record); count++)
        store_delete_operation(txn, &record);
    return count == PURGED_AT_ONCE;
}
