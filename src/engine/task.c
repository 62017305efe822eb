#include "engine/task.h"

#include "engine/lane.h"
#include "store/cluster.h"

int check_store(enum store_result result, struct problem *problem)
{
    if (result == STORE_UNAVAILABLE)
        return refuse(
            problem, TEMPORARILY_UNAVAILABLE,
            "the Host's store is full, failing or out of reach; repeat the same request later");
    if (result == STORE_BROKEN)
        return refuse(problem, INTERNAL_ERROR,
                      "the Host's store is damaged; its log has the cause");
    return 0;
}

/* The caller is confirmed here, so a revocation on any node stops even a request under way. */
static void run_in(struct task *task, struct txn *txn)
{
    task->txn = txn;
    if (task->caller)
        caller_confirm(task->engine, txn, &task->caller, &task->problem);
    if (task->run && !task->problem.code)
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

static void foresee_job(struct job *job, struct txn *txn)
{
    struct task *task = CONTAINER(job, struct task, job);

    task->txn = txn;
    store_foresee_access(txn);
    if (task->foresee && !task->problem.code)
        task->foresee(task);
}

static void run_job(struct job *job, struct txn *txn)
{
    run_in(CONTAINER(job, struct task, job), txn);
}

static void finish_job(struct job *job, enum store_result result)
{
    struct task *task = CONTAINER(job, struct task, job);

    check_store(result, &task->problem);
    if (task->woken_form)
        lanes_wake(task->engine, task->woken_form);
    task->done(task);
}

static struct job *job_of(struct task *task)
{
    task->job = (struct job){
        .pool = &task->pool, .foresee = foresee_job, .run = run_job, .done = finish_job};
    return &task->job;
}

void task_read_apart(struct task *task, bool is_long)
{
    store_submit_read(task->engine->store, job_of(task), is_long);
}

void task_write(struct task *task)
{
    store_submit(task->engine->store, job_of(task));
}

void task_wake(struct task *task, int64_t form)
{
    task->woken_form = form;
    store_announce(task->txn, form);
}

void task_free(struct task *task)
{
    caller_release(task->caller);
    pool_free(&task->pool);
}

unsigned task_permissions(const struct task *task, const char *space)
{
    return task->in_v1 == is_v1_space(space) ? caller_permissions(task->caller, plain_space(space))
                                             : 0;
}

int task_require(struct task *task, const char *space, enum permission permission)
{
    if (task_permissions(task, space) & permission)
        return 0;
    return refuse(&task->problem, FORBIDDEN, "%s has no %s permission in the Space %s",
                  task->caller->principal.name, permission_name(permission), plain_space(space));
}

int task_require_space(struct task *task, const char *space)
{
    if (task_require(task, space, MAY_WRITE) < 0)
        return -1;
    space = plain_space(space);
    if (store_space_load(task->txn, space) >= 0)
        return 0;
    return refuse(&task->problem, FORBIDDEN,
                  "there is no Space %s; an admin creates it with PUT " EXTENSION_ROOT "/spaces/%s",
                  space, space);
}

int task_require_admin(struct task *task)
{
    if (task->caller->principal.admin)
        return 0;
    return refuse(&task->problem, FORBIDDEN, "only an admin may do this");
}

int task_require_on_resource(struct task *task, const char *space, enum permission permission)
{
    if (!space || !task_permissions(task, space))
        return refuse(&task->problem, NOT_FOUND, "there is no Resource with this UID");
    return task_require(task, space, permission);
}
