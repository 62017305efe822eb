#include "store/workflows.h"

#include "base/id.h"
#include "store/sql.h"

#define INSTANCE_STATE(X)                                                                          \
    X(changed_at) X(terminating) X(crashes) X(steps) X(latest) X(reason) X(message)
#define INSTANCE_COLUMNS(X) X(id) X(created_at) X(status) INSTANCE_STATE(X)
#define INSTANCES                                                                                  \
    "SELECT seq" INSTANCE_COLUMNS(AS_NAME) " FROM workflow_instances WHERE workflow = ?"

#define STEP_POLICY(X) X(max_attempts) X(first_delay) X(max_delay) X(exponential) X(type)
#define STEP_STATE(X) X(state) X(attempts) X(due) X(ended_at) X(message)
#define STEP_COLUMNS(X) X(name) X(number) X(kind) X(began_at) STEP_POLICY(X) STEP_STATE(X)
#define STEPS "SELECT instance" STEP_COLUMNS(AS_NAME) " FROM workflow_steps WHERE instance = ?"

#define EVENT_COLUMNS(X) X(type) X(accepted_at) X(size)
#define OF_EVENTS " FROM workflow_events WHERE instance = ?"

void store_open_workflow(struct txn *txn, const char *uid)
{
    for (int status = 0; status < INSTANCE_STATUS_COUNT; status++)
        sql_exec(txn, "INSERT INTO workflow_counts VALUES (?, ?, 0)", V(id_seq(uid)), V(status));
}

void store_close_workflow(struct txn *txn, const char *uid)
{
    sql_exec(txn, "DELETE FROM workflow_counts WHERE workflow = ?", V(id_seq(uid)));
}

bool store_workflow_is_open(struct txn *txn, const char *uid)
{
    return sql_int(0, txn, "SELECT 1 FROM workflow_counts WHERE workflow = ? AND status = 0",
                   V(id_seq(uid)));
}

void store_count_instances(struct txn *txn, const char *uid, int64_t counts[INSTANCE_STATUS_COUNT])
{
    AUTO_ROWS rows =
        uid ? sql_query(txn,
                        "SELECT instances FROM workflow_counts WHERE workflow = ? ORDER BY status",
                        V(id_seq(uid)))
            : sql_query(txn, "SELECT CAST(sum(instances) AS bigint) FROM workflow_counts"
                             " GROUP BY status ORDER BY status");

    for (int status = 0; status < INSTANCE_STATUS_COUNT; status++)
        counts[status] = rows_next(&rows) ? row_int(&rows) : 0;
}

static void count(struct txn *txn, const char *uid, enum instance_status status, int change)
{
    sql_exec(
        txn,
        "UPDATE workflow_counts SET instances = instances + ? WHERE workflow = ? AND status = ?",
        V(change), V(id_seq(uid)), V(status));
}

static bool read_instance(struct rows *rows, struct instance *record)
{
    if (!rows_next(rows))
        return false;
    record->seq = row_int(rows);
    INSTANCE_COLUMNS(AS_READ)
    return true;
}

bool store_get_instance(struct txn *txn, struct instance *instance)
{
    AUTO_ROWS rows =
        sql_query(txn, INSTANCES " AND id = ?", V(id_seq(instance->workflow)), V(instance->id));

    return read_instance(&rows, instance);
}

void store_add_instance(struct txn *txn, struct instance *instance)
{
    const struct instance *record = instance;

    instance->seq =
        1 + sql_int(0, txn, "SELECT seq FROM workflow_instances ORDER BY seq DESC LIMIT 1");
    sql_exec(txn, "INSERT INTO workflow_instances VALUES (?, ?" INSTANCE_COLUMNS(AS_MARK) ")",
             V(record->seq), V(id_seq(record->workflow)) INSTANCE_COLUMNS(AS_VALUE));
    count(txn, record->workflow, record->status, 1);
}

void store_update_instance(struct txn *txn, const struct instance *instance,
                           enum instance_status was)
{
    const struct instance *record = instance;

    sql_exec_one(txn,
                 "UPDATE workflow_instances SET status = ?" INSTANCE_STATE(AS_SET) " WHERE seq = ?",
                 V(record->status) INSTANCE_STATE(AS_VALUE), V(record->seq));
    if (record->status != was) {
        count(txn, record->workflow, was, -1);
        count(txn, record->workflow, record->status, 1);
    }
}

/* A status is given as a range, or PostgreSQL may prefer to filter the index of ids. */
#define IN_STATUS " AND status <= ?2 AND (status, id) > (?2, ?3) ORDER BY status, id LIMIT ?4"

size_t store_list_instances(struct txn *txn, const char *uid, int status, struct str after,
                            size_t limit, struct instance *out)
{
    AUTO_ROWS rows = status < 0 ? sql_query(txn, INSTANCES " AND id > ? ORDER BY id LIMIT ?",
                                            V(id_seq(uid)), V(after), V(limit))
                                : sql_query(txn, INSTANCES IN_STATUS, V(id_seq(uid)), V(status),
                                            V(after), V(limit));
    size_t found = 0;

    while (found < limit && read_instance(&rows, &out[found]))
        out[found++].workflow = uid;
    return found;
}

/* Steps' results go first, since they may be large. All that status() shows goes at once. */
bool store_purge_instance(struct txn *txn, const struct instance *instance, int64_t *budget)
{
    *budget -=
        sql_count(txn,
                  "DELETE FROM workflow_documents WHERE instance = ?1 AND slot IN (SELECT slot"
                  " FROM workflow_documents WHERE instance = ?1 AND slot > 0 LIMIT ?2)",
                  V(instance->seq), V(*budget));
    if (*budget <= 0)
        return false;
    --*budget;
    store_drop_events(txn, instance->seq);
    sql_exec(txn, "DELETE FROM workflow_documents WHERE instance = ?", V(instance->seq));
    sql_exec(txn, "DELETE FROM workflow_steps WHERE instance = ?", V(instance->seq));
    sql_exec(txn, "DELETE FROM workflow_instances WHERE seq = ?", V(instance->seq));
    count(txn, instance->workflow, instance->status, -1);
    return true;
}

static bool read_step(struct rows *rows, struct workflow_step *record)
{
    if (!rows_next(rows))
        return false;
    record->instance = row_int(rows);
    STEP_COLUMNS(AS_READ)
    return true;
}

bool store_get_step(struct txn *txn, struct workflow_step *step)
{
    AUTO_ROWS rows = sql_query(txn, STEPS " AND name = ?", V(step->instance), V(step->name));

    return read_step(&rows, step);
}

void store_put_step(struct txn *txn, const struct workflow_step *step)
{
    static const char sql[] = "INSERT INTO workflow_steps VALUES (?" STEP_COLUMNS(
        AS_MARK) ")"
                 " ON CONFLICT (instance, name) DO UPDATE SET state = excluded.state,"
                 " attempts = excluded.attempts, due = excluded.due, ended_at = excluded.ended_at,"
                 " message = excluded.message";
    const struct workflow_step *record = step;

    sql_exec(txn, sql, V(step->instance) STEP_COLUMNS(AS_VALUE));
}

void store_list_steps(struct txn *txn, int64_t instance,
                      void (*visit)(const struct workflow_step *step, void *), void *context)
{
    AUTO_ROWS rows = sql_query(txn, STEPS " ORDER BY number", V(instance));

    for (struct workflow_step step; read_step(&rows, &step);)
        visit(&step, context);
}

struct str store_get_document(struct txn *txn, int64_t instance, int64_t slot)
{
    AUTO_ROWS rows =
        sql_query(txn, "SELECT content FROM workflow_documents WHERE instance = ? AND slot = ?",
                  V(instance), V(slot));

    return rows_next(&rows) ? row_bytes(&rows) : (struct str){0};
}

void store_add_document(struct txn *txn, int64_t instance, int64_t slot, struct str content)
{
    if (content.ptr)
        sql_exec(txn, "INSERT INTO workflow_documents VALUES (?, ?, ?)", V(instance), V(slot),
                 V(content));
}

bool store_queue_event(struct txn *txn, const struct workflow_event *event)
{
    const struct workflow_event *record = event;
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT count(*), CAST(coalesce(sum(size), 0) AS bigint), "
                               "coalesce(max(number), 0)" OF_EVENTS,
                               V(event->instance));

    if (!rows_next(&rows) || row_int(&rows) >= WORKFLOW_MAX_EVENTS ||
        row_int(&rows) + event->size > WORKFLOW_MAX_EVENT_BYTES)
        return false;

    int64_t last = row_int(&rows);
    rows_close(&rows);
    sql_exec(txn, "INSERT INTO workflow_events VALUES (?, ?" EVENT_COLUMNS(AS_MARK) ", ?)",
             V(event->instance), V(last + 1) EVENT_COLUMNS(AS_VALUE), V(event->payload));
    return true;
}

bool store_take_event(struct txn *txn, struct workflow_event *event, int64_t deadline)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT number, payload" OF_EVENTS
                               " AND type = ? AND accepted_at <= ? ORDER BY number LIMIT 1",
                               V(event->instance), V(event->type), V(deadline));

    if (!rows_next(&rows))
        return false;
    event->number = row_int(&rows);
    event->payload = row_bytes(&rows);
    rows_close(&rows);
    sql_exec(txn, "DELETE" OF_EVENTS " AND number = ?", V(event->instance), V(event->number));
    return true;
}

void store_list_events(struct txn *txn, int64_t instance,
                       void (*visit)(const struct workflow_event *event, void *), void *context)
{
    AUTO_ROWS found = sql_query(
        txn, "SELECT number" EVENT_COLUMNS(AS_NAME) OF_EVENTS " ORDER BY number", V(instance));

    for (struct rows *rows = &found; rows_next(rows);) {
        struct workflow_event *record = &(struct workflow_event){instance, .number = row_int(rows)};

        EVENT_COLUMNS(AS_READ)
        visit(record, context);
    }
}

void store_drop_events(struct txn *txn, int64_t instance)
{
    sql_exec(txn, "DELETE" OF_EVENTS, V(instance));
}
