/* ActorNamespace: a folder of stores on its home node, and alarms in the Host's store. */
#include "apps/actors/actors.h"
#include "forms/serving.h"
#include "store/claims.h"
#include "store/timers.h"

#define CLAIM_ACTOR_CLASS "actor class"

enum {
    ALARMS_AT_ONCE = 1000
};

static char *claim_of(const json_t *spec)
{
    return xasprintf("%s/%s", referent_uid(spec, "/worker"), json_get_text(spec, "className"));
}

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    if (change->action == ACTION_DELETE)
        return 0;

    AUTO_FREE char *claim = claim_of(change->spec);
    if (change->action == ACTION_CREATE && store_claim_holder(txn, CLAIM_ACTOR_CLASS, claim))
        return refuse(problem, DEPENDENCY_CONFLICT,
                      "/spec/className has an ActorNamespace in this Worker already");
    return require_of_worker(txn, referent_uid(change->spec, "/worker"), NEED_ACTOR,
                             json_get_text(change->spec, "className"), problem);
}

static json_t *describe(bool ready, int64_t contexts, int64_t alarms, int64_t sockets)
{
    return json_pack("{sb sI sI sI}", "ready", ready, "activeActorCount", (json_int_t)contexts,
                     "pendingAlarmCount", (json_int_t)alarms, "openSocketCount",
                     (json_int_t)sockets);
}

/* It shows its readiness from the start, so that a Deployment which comes meanwhile amends that. */
static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    if (change->action != ACTION_CREATE)
        return;

    AUTO_FREE char *claim = claim_of(change->spec);
    store_add_claim(txn, CLAIM_ACTOR_CLASS, claim, change->uid);
    outcome->observed =
        describe(worker_is_ready(txn, referent_uid(change->spec, "/worker")), 0, 0, 0);
}

/* If it returns NULL, the outcome is set. */
static json_t *manage(const struct edge_call *call, const char *method, struct outcome *outcome)
{
    struct error error;
    json_t *result = call_from_thread(&actor_kind, call->uid, method, NULL, &error);

    if (!result)
        outcome_explain(outcome, VERDICT_UNKNOWN, "backend_unavailable", "%s", error.message);
    return result;
}

static void observe(const struct edge_call *call, struct outcome *outcome)
{
    json_auto_t *survey = manage(call, "survey", outcome);
    AUTO_POOL pool = {0};

    if (!survey)
        return;

    struct txn *txn = store_read_begin(apps.engine->store, &pool);
    bool ready = worker_is_ready(txn, referent_uid(call->spec, "/worker")) &&
                 json_is_true(json_object_get(survey, "exists"));
    int64_t alarms = store_count_timers(txn, next_alarm_duty.name, call->uid) +
                     store_count_timers(txn, begun_alarm_duty.name, call->uid);
    if (store_read_end(apps.engine->store, txn) != STORE_OK) {
        outcome_explain(outcome, VERDICT_UNKNOWN, "store_unavailable",
                        "the Host's store is failing or out of reach");
        return;
    }
    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed =
        describe(ready, json_get_int(survey, "contexts"), alarms, json_get_int(survey, "sockets"));
}

static bool drop_some_alarms(struct txn *txn, const char *uid)
{
    if (store_drop_timers(txn, next_alarm_duty.name, uid, ALARMS_AT_ONCE) > 0 ||
        store_drop_timers(txn, begun_alarm_duty.name, uid, ALARMS_AT_ONCE) > 0)
        return true;
    store_drop_claims(txn, uid);
    return false;
}

static void perform(const struct edge_call *call, struct outcome *outcome)
{
    if (call->action == ACTION_UPDATE) {
        observe(call, outcome);
        return;
    }

    bool creates = call->action == ACTION_CREATE;
    json_auto_t *result = manage(call, creates ? "create" : "remove", outcome);
    if (result && (creates || edge_purge(call, outcome, drop_some_alarms)))
        outcome->verdict = VERDICT_SUCCEEDED;
}

const struct edge_form actor_namespace = {
    "forms/edge/actor-namespace-0.3.0.json",
    .behaviour = {.relate = relate, .apply = apply},
    .perform = perform,
    .observe = observe,
};
