#include "engine/task.h"

#include "engine/forms.h"
#include "engine/lane.h"

int check_store(enum store_result result, struct problem *problem)
{
    if (result == STORE_UNAVAILABLE)
        return refuse(problem, TEMPORARILY_UNAVAILABLE,
                      "the Host's store is full or failing; repeat the same request later");
    if (result == STORE_BROKEN)
        return refuse(problem, INTERNAL_ERROR,
                      "the Host's store is damaged; its log has the cause");
    return 0;
}

/* The caller is checked again, so that a revocation also stops requests already under way. */
static void run_in(struct task *task, struct txn *txn)
{
    task->txn = txn;
    if (!task->caller || caller_refresh(task->engine, txn, &task->caller, &task->problem) == 0)
        task->run(task);
    task->txn = NULL;
}

void task_read(struct task *task)
{
    struct store *store = task->engine->store;
    struct txn *txn = store_read_begin(store, &task->pool);

    run_in(task, txn);
    check_store(store_read_end(store, txn), &task->problem);
}

static void run_job(struct job *job, struct txn *txn)
{
    struct task *task = CONTAINER(job, struct task, job);

    run_in(task, txn);
    if (task->changed_access)
        callers_forget(task->engine->callers);
}

static void finish_job(struct job *job, enum store_result result)
{
    struct task *task = CONTAINER(job, struct task, job);
    const struct form *form = task->woken_form ? form_by_id(task->engine, task->woken_form) : NULL;

    check_store(result, &task->problem);
    if (task->changed_access)
        callers_forget(task->engine->callers);
    if (form && form->descriptor)
        lane_wake(form->lane);
    task->done(task);
}

static struct job *job_of(struct task *task)
{
    task->job = (struct job){.pool = &task->pool, .run = run_job, .done = finish_job};
    return &task->job;
}

void task_read_apart(struct task *task)
{
    store_submit_read(task->engine->store, job_of(task));
}

void task_write(struct task *task)
{
    store_submit(task->engine->store, job_of(task));
}

void task_free(struct task *task)
{
    caller_release(task->caller);
    pool_free(&task->pool);
}

int task_require(struct task *task, const char *space, enum permission permission)
{
    if (caller_permissions(task->caller, space) & permission)
        return 0;
    return refuse(&task->problem, FORBIDDEN, "%s has no %s permission in the Space %s",
                  task->caller->principal.name, permission_name(permission), space);
}

int task_require_admin(struct task *task)
{
    if (task->caller->principal.admin)
        return 0;
    return refuse(&task->problem, FORBIDDEN, "only an admin may do this");
}

int task_require_on_resource(struct task *task, const char *space, enum permission permission)
{
    if (!space || !caller_permissions(task->caller, space))
        return refuse(&task->problem, NOT_FOUND, "there is no Resource with this UID");
    return task_require(task, space, permission);
}
