/* WorkerCronTrigger. The commit that accepts a change is the boundary between its schedules. */
#include "apps/cron/cron.h"
#include "apps/cron/schedule.h"
#include "forms/serving.h"

static struct str expression_of(const json_t *spec)
{
    return json_str(json_object_get(spec, "cron"));
}

static int admit(const struct form_change *change, struct problem *problem)
{
    struct schedule schedule;
    struct error error;

    if (schedule_parse(&schedule, expression_of(change->spec), &error) < 0)
        return refuse(problem, INVALID_SPEC, "/spec/cron is no schedule: %s", error.message);
    return 0;
}

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    if (change->action == ACTION_DELETE)
        return 0;
    return require_of_worker(txn, referent_uid(change->spec, "/worker"), NEED_SCHEDULED, NULL,
                             problem);
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    struct str expression = expression_of(change->spec), old = expression_of(change->old_spec);

    outcome->verdict = VERDICT_SUCCEEDED;
    if (change->action == ACTION_DELETE) {
        cron_unregister(txn, change->uid, expression);
    } else if (!str_equal(expression, old)) {
        if (old.ptr)
            cron_unregister(txn, change->uid, old);
        outcome->observed = cron_register(txn, change->uid, expression);
    }
}

const struct edge_form worker_cron_trigger = {
    "forms/edge/worker-cron-trigger-0.3.0.json",
    .behaviour = {.admit = admit, .relate = relate, .apply = apply},
};
