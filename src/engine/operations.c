#include "engine/operations.h"

#include "base/id.h"
#include "engine/secrets.h"

static bool is_own(const struct task *task, const struct operation *op)
{
    return streq(op->principal, task->caller->principal.name);
}

/* A writer who may not read must still be able to follow its own changes. */
static bool may_read(const struct task *task, const struct operation *op)
{
    unsigned permissions = task_permissions(task, op->space);

    return (permissions & MAY_READ) || ((permissions & MAY_WRITE) && is_own(task, op));
}

static int find(struct task *task, const char *id, struct operation *out)
{
    if (store_get_operation(task->txn, id, out) && task_permissions(task, out->space))
        return 0;
    return refuse(&task->problem, NOT_FOUND, "there is no Operation with this id, or it expired");
}

int operation_read(struct task *task, const char *id, struct operation *out)
{
    if (find(task, id, out) < 0)
        return -1;
    return may_read(task, out) ? 0 : task_require(task, out->space, MAY_READ);
}

/* Each Operation names the one before it, which spares every change the cost of an index. */
static void list_history(struct task *task, const struct operation_filter *filter, const char *uid,
                         operation_visitor *visit, void *context)
{
    struct resource resource;
    struct operation op;
    bool found = store_get_resource(task->txn, uid, &resource);

    if (!found || !caller_permissions(task->caller, resource.space) ||
        (filter->space && !streq(filter->space, resource.space)))
        return;

    int64_t seq = id_seq(resource.last_operation);
    if (filter->before != INT64_MAX)
        seq = store_get_operation_at(task->txn, filter->before, &op) ? op.previous : 0;
    for (; store_get_operation_at(task->txn, seq, &op); seq = op.previous)
        if ((filter->statuses & 1U << op.status) && may_read(task, &op) && !visit(&op, context))
            break;
}

void operations_list(struct task *task, struct operation_filter filter, const char *resource_uid,
                     operation_visitor *visit, void *context)
{
    filter.viewer = &task->caller->principal;
    if (resource_uid)
        list_history(task, &filter, resource_uid, visit, context);
    else if (!filter.space ||
             (caller_permissions(task->caller, filter.space) & (MAY_READ | MAY_WRITE)))
        store_list_operations(task->txn, &filter, visit, context);
}

static int require_unfinished(struct task *task, const struct operation *op)
{
    if (!op_status_is_terminal(op->status))
        return 0;
    return refuse(&task->problem, OPERATION_TERMINAL, "this Operation has already %s",
                  op_status_names[op->status]);
}

static int check_replenishment(struct task *task, const struct operation *op, const json_t *inputs)
{
    if (task_require(task, op->space, MAY_WRITE) < 0)
        return -1;
    /* Anyone else could use the comparison to test guesses. */
    if (!is_own(task, op))
        return refuse(&task->problem, FORBIDDEN,
                      "only the principal that started an Operation may replenish it");
    if (inputs_require_comparable(task->engine, op, &task->problem) < 0 ||
        require_unfinished(task, op) < 0)
        return -1;
    if (!inputs_match(task->engine, op, inputs))
        return refuse(&task->problem, PRIVATE_INPUTS_CONFLICT,
                      "/privateInputs must be the whole map that the Operation was started with");
    return 0;
}

int operation_replenish(struct task *task, const char *id, const json_t *inputs,
                        struct operation *out)
{
    struct work work = {.engine = task->engine, .txn = task->txn};

    if (find(task, id, &work.op) < 0 || check_replenishment(task, &work.op, inputs) < 0)
        return -1;
    if (work.op.status == OP_WAITING_INPUT) {
        work_move(&work, OP_QUEUED, EFFECT_NONE);
        inputs_hold(&work, inputs);
        store_put_operation(task->txn, &work.op);
        task_wake(task, work.op.form);
    }
    *out = work.op;
    return 0;
}

static int check_resolution(struct task *task, const struct operation *op, enum verdict verdict)
{
    if (require_unfinished(task, op) < 0)
        return -1;
    if (op->status == OP_RECONCILING ||
        (op->status == OP_WAITING_INPUT && verdict == VERDICT_FAILED))
        return 0;
    return refuse(&task->problem, RESOURCE_BUSY,
                  "this Operation is %s; one that is reconciling can be resolved, and one that is "
                  "waiting_input can be failed",
                  op_status_names[op->status]);
}

/* What was observed of an earlier generation must not pass for this one's. */
static void confirm(struct work *work)
{
    json_auto_t *nothing = json_object();

    work_finish(work, &(struct outcome){
                          .verdict = VERDICT_SUCCEEDED, .observed = nothing, .output = nothing});
}

int operation_resolve(struct task *task, const char *id, enum verdict verdict, enum effect effect,
                      struct operation *out)
{
    struct work work = {.engine = task->engine, .txn = task->txn};

    if (task_require_admin(task) < 0 || find(task, id, &work.op) < 0 ||
        check_resolution(task, &work.op, verdict) < 0)
        return -1;
    if (!work_load(&work))
        return check_store(STORE_BROKEN, &task->problem);

    work.resource.fence++;
    work.op.resolved_by = task->caller->principal.name;
    if (verdict == VERDICT_RETRY)
        work_allow_resend(&work);
    else if (verdict == VERDICT_FAILED)
        work_fail(&work, effect, "resolved_as_failed", "an admin settled this Operation as failed");
    else
        confirm(&work);
    work_save(&work);
    task_wake(task, work.op.form);
    *out = work.op;
    return 0;
}
