/* v1's view of the engine's Operations. */
#include "engine/operations.h"

#include "api/v1/lane.h"

json_t *v1_operation_document(const struct operation *op, json_t *outcome)
{
    json_t *document =
        json_pack("{ss ss ss+ sb s{ss}}", "apiVersion", "operations.takoform.com/v1alpha1", "kind",
                  "Operation", "id", V1_OPERATION_PREFIX, op->id, "done", outcome != NULL, "target",
                  "uid", op->resource_uid);
    const char *phase = op->status == OP_RECONCILING ? "Reconciling" : "Running";

    json_object_update_new(document, outcome
                                         ?: json_pack("{s{ss}}", "metadata", "phase",
                                                      op->status == OP_QUEUED ? "Queued" : phase));
    return document;
}

static int find(struct exchange *exchange, struct operation *op)
{
    struct task *task = &exchange->task;
    const char *id = after_prefix(exchange->segments[0], V1_OPERATION_PREFIX);

    if (id && operation_read(task, id, op) == 0 &&
        streq(op->principal, task->caller->principal.name))
        return 0;
    return refuse(&task->problem, OPERATION_NOT_FOUND,
                  "you have no Operation with this id, or it expired");
}

static int answer(struct exchange *exchange, const struct operation *op)
{
    if (!op_status_is_terminal(op->status))
        return exchange_answer(exchange, v1_operation_document(op, NULL));

    /* work_discard()'s deletes have none. */
    struct str result = store_v1_get_result(exchange->task.txn, op->id);
    buf_put(&exchange->out, result);
    return result.ptr
               ? 0
               : refuse(&exchange->task.problem, OPERATION_NOT_FOUND, "it is the Host's own");
}

static int get_operation(struct exchange *exchange)
{
    struct operation op = {0};

    return find(exchange, &op) < 0 ? -1 : answer(exchange, &op);
}

/* Only one that its target has never heard of can be stopped. */
static int cancel(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct work work = {.engine = task->engine, .txn = task->txn};
    struct v1_replay replay;

    if (find(exchange, &work.op) < 0 || task_require(task, work.op.space, MAY_WRITE) < 0 ||
        replay_begin(exchange, work.op.space, &replay) != 0)
        return task->problem.code ? -1 : 0;
    if (work.op.status == OP_QUEUED && work_load(&work)) {
        work_fail(&work, EFFECT_NONE, "operation_cancelled", "it was cancelled before it began");
        work_save(&work);
    }
    if (!op_status_is_terminal(work.op.status))
        return refuse(&task->problem, OPERATION_CANCELLED,
                      "it is too late to cancel: the target has the change, and it goes on");
    if (answer(exchange, &work.op) < 0)
        return -1;
    replay_end(exchange, task->txn, &replay);
    return 0;
}

const struct route v1_operation_routes[] = {
    {"GET", V1_ROOT "/operations/*", V1_WIRE, .read = get_operation},
    {"POST", V1_ROOT "/operations/*/cancel", V1_WIRE, .write = cancel},
    {0},
};
