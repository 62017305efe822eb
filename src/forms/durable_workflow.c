/* DurableWorkflow: a space of instance IDs. A delete closes it at once, then stops and purges. */
#include "apps/workflows/workflows.h"
#include "forms/serving.h"
#include "store/timers.h"
#include "store/workflows.h"

enum {
    TIMERS_A_COMMIT = 1024
};

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    if (change->action == ACTION_DELETE)
        return 0;
    return require_of_worker(txn, referent_uid(change->spec, "/worker"), NEED_WORKFLOW,
                             json_get_text(change->spec, "className"), problem);
}

static json_t *describe(struct txn *txn, const char *uid, const json_t *spec)
{
    int64_t counts[INSTANCE_STATUS_COUNT];
    json_t *named = json_object();

    store_count_instances(txn, uid, counts);
    for (int status = 0; status < INSTANCE_STATUS_COUNT; status++)
        json_object_set_new(named, instance_status_names[status], json_integer(counts[status]));
    return json_pack("{sb so}", "ready", worker_is_ready(txn, referent_uid(spec, "/worker")),
                     "instanceCounts", named);
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    if (change->action == ACTION_CREATE)
        store_open_workflow(txn, change->uid);
    outcome->observed = describe(txn, change->uid, change->spec);
    if (change->action == ACTION_DELETE) {
        json_object_set_new(outcome->observed, "ready", json_false());
        store_close_workflow(txn, change->uid);
    } else {
        outcome->verdict = VERDICT_SUCCEEDED;
    }
}

static bool drop_timers(struct txn *txn, const char *uid)
{
    return store_drop_timers(txn, workflow_duty.name, uid, TIMERS_A_COMMIT) == TIMERS_A_COMMIT;
}

static void perform_delete(const struct edge_call *call, struct outcome *outcome)
{
    if (!edge_purge(call, outcome, drop_timers) || !confirm_halt(call->uid, outcome))
        return;
    if (edge_purge(call, outcome, workflow_purge))
        outcome->verdict = VERDICT_SUCCEEDED;
}

static void show(struct txn *txn, void *context)
{
    const struct edge_call *call = context;

    if (store_workflow_is_open(txn, call->uid))
        amend_observed(txn, call->uid, describe(txn, call->uid, call->spec));
}

/* News is read again as it is written, since a Deployment may change `ready` in between. */
static void observe(const struct edge_call *call, struct outcome *outcome)
{
    AUTO_POOL pool = {0};
    struct txn *txn = store_read_begin(apps.engine->store, &pool);
    json_auto_t *now = describe(txn, call->uid, call->spec);

    store_read_end(apps.engine->store, txn);
    if (json_same(now, call->observed) || edge_write(call, outcome, show, (void *)call))
        outcome->verdict = VERDICT_SUCCEEDED;
}

const struct edge_form durable_workflow = {
    .descriptor = "forms/edge/durable-workflow-0.3.0.json",
    .behaviour = {.relate = relate, .apply = apply},
    .perform = perform_delete,
    .observe = observe,
};
