/* An instance's moves, each with the time at which its duty is next due. */
#include "apps/workflows/parts.h"

#include <assert.h>
#include <sys/param.h>

#define TO(status) (1u << INSTANCE_##status)
#define FROM_REST (TO(QUEUED) | TO(RUNNING) | TO(ERRORED) | TO(TERMINATED))

/* Terminal statuses have no row. A running instance runs again if its node was lost. */
static const unsigned moves[INSTANCE_STATUS_COUNT] = {
    [INSTANCE_QUEUED] = FROM_REST,
    [INSTANCE_SLEEPING] = FROM_REST,
    [INSTANCE_WAITING] = FROM_REST,
    [INSTANCE_RUNNING] = FROM_REST | TO(SLEEPING) | TO(WAITING) | TO(COMPLETE),
};

bool instance_load(struct txn *txn, struct instance *instance)
{
    return store_workflow_is_open(txn, instance->workflow) && store_get_instance(txn, instance);
}

int64_t instance_end_of_life(const struct instance *instance)
{
    return instance->created_at + WORKFLOW_LIFETIME_SECONDS * INT64_C(1000);
}

int64_t instance_end_of_retention(const struct instance *instance)
{
    return instance->changed_at + WORKFLOW_RETENTION_SECONDS * INT64_C(1000);
}

void instance_move(struct txn *txn, struct instance *instance, enum instance_status to,
                   int64_t wake)
{
    enum instance_status was = instance->status;

    assert(moves[was] & (1u << to));
    instance->status = to;
    instance->changed_at = clock_now();
    wake = MIN(wake, instance_end_of_life(instance));
    if (instance_status_is_terminal(to)) {
        instance->terminating = false;
        store_drop_events(txn, instance->seq);
        duty_drop(txn, &workflow_duty, instance->workflow, instance->id);
        wake = instance_end_of_retention(instance);
    }
    store_update_instance(txn, instance, was);
    duty_set(txn, &workflow_duty, instance->workflow, instance->id, wake);
}

bool instance_pending_step(struct txn *txn, const struct instance *instance,
                           struct workflow_step *out)
{
    *out = (struct workflow_step){instance->seq, .name = instance->latest};
    return instance->latest.ptr && store_get_step(txn, out) && out->state == STEP_PENDING;
}

void step_end(struct txn *txn, struct workflow_step *step, enum step_state state, struct str result)
{
    step->state = state;
    step->ended_at = clock_now();
    store_put_step(txn, step);
    store_add_document(txn, step->instance, step->number, result);
}

bool workflow_purge(struct txn *txn, const char *uid)
{
    struct instance instances[PURGE_ROWS];
    size_t count = store_list_instances(txn, uid, -1, STR(""), PURGE_ROWS, instances);
    int64_t budget = PURGE_ROWS;

    for (size_t i = 0; i < count && budget > 0; i++)
        store_purge_instance(txn, &instances[i], &budget);
    return count > 0;
}
