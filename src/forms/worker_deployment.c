/* WorkerDeployment: weights switch in the commit that accepts them. Only a delete is slower. */
#include "apps/catalog.h"
#include "engine/documents.h"
#include "forms/serving.h"
#include "store/claims.h"

/* As `observed` has them. */
static json_t *flatten(const json_t *spec)
{
    json_t *flat = json_array(), *item;
    size_t i;

    json_array_foreach(json_object_get(spec, "versions"), i, item)
        json_array_append_new(flat, json_pack("{ss sO}", "resourceUid",
                                              referent_uid(item, "/workerVersion"), "weight",
                                              json_object_get(item, "weight")));
    return flat;
}

static int admit(const struct form_change *change, struct problem *problem)
{
    json_auto_t *seen = json_object();
    const json_t *item;
    double total = 0;
    size_t i;

    json_array_foreach(json_object_get(change->spec, "versions"), i, item) {
        const char *uid = referent_uid(item, "/workerVersion");

        if (uid && json_object_get(seen, uid))
            return refuse(problem, INVALID_SPEC, "/spec/versions/%zu/workerVersion is listed twice",
                          i);
        json_object_set_new(seen, uid, json_true());
        total += json_number_value(json_object_get(item, "weight"));
    }
    if (total != TOTAL_WEIGHT)
        return refuse(problem, INVALID_SPEC,
                      "/spec/versions must have weights that total %d, not %g", TOTAL_WEIGHT,
                      total);
    return 0;
}

static bool is_ready(const json_t *observed)
{
    return json_is_true(json_object_get(observed, "ready"));
}

static int check_version(struct txn *txn, const char *uid, size_t index, const char *worker,
                         struct problem *problem)
{
    json_auto_t *spec = spec_of(txn, uid);
    json_auto_t *observed = observed_of(txn, uid);

    if (!spec || !streq(referent_uid(spec, "/worker"), worker))
        return refuse(problem, INVALID_SPEC,
                      "/spec/versions/%zu/workerVersion is a Version of another Worker", index);
    if (!is_ready(observed))
        return refuse(problem, DEPENDENCY_CONFLICT,
                      "/spec/versions/%zu/workerVersion is not ready; see its last Operation",
                      index);
    return 0;
}

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    const char *worker = referent_uid(change->spec, "/worker");
    json_auto_t *versions = flatten(change->spec);
    const json_t *item;
    size_t i;

    if (change->action == ACTION_DELETE)
        return 0;
    json_array_foreach(versions, i, item)
        if (check_version(txn, json_get_text(item, "resourceUid"), i, worker, problem) < 0)
            return -1;

    const char *holder = store_claim_holder(txn, CLAIM_DEPLOYMENT, worker);
    if (holder && !(change->uid && streq(holder, change->uid)))
        return refuse(problem, DEPENDENCY_CONFLICT,
                      "/spec/worker has a Deployment already; update %s instead", holder);
    return require_of_versions(txn, worker, versions, problem);
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    const char *worker = referent_uid(change->spec, "/worker");
    const char *holder = store_claim_holder(txn, CLAIM_DEPLOYMENT, worker);
    bool active = change->action != ACTION_DELETE;

    outcome->observed =
        json_pack("{sb sb so}", "ready", active, "active", active, "selectedVersions",
                  active ? flatten(change->spec) : json_array());
    if (active) {
        store_add_claim(txn, CLAIM_DEPLOYMENT, worker, change->uid);
        outcome->verdict = VERDICT_SUCCEEDED;
    }
    if (active || (holder && streq(holder, change->uid)))
        show_deployment(txn, worker, active ? change->uid : NULL, active);
}

static void perform_delete(const struct edge_call *call, struct outcome *outcome)
{
    const char *worker = referent_uid(call->spec, "/worker");

    if (confirm_retirement(worker, worker, outcome))
        end_by_releasing_claims(call, outcome);
}

struct readiness {
    const struct edge_call *call;
    bool ready;
};

static void show_readiness(struct txn *txn, void *context)
{
    const struct readiness *readiness = context;
    const struct edge_call *call = readiness->call;
    json_auto_t *now = observed_of(txn, call->uid);

    if (json_same(now, call->observed))
        show_deployment(txn, referent_uid(call->spec, "/worker"), call->uid, readiness->ready);
}

static void observe(const struct edge_call *call, struct outcome *outcome)
{
    struct readiness readiness = {call, true};
    const json_t *item;
    size_t i;

    json_array_foreach(json_object_get(call->spec, "versions"), i, item)
        readiness.ready &= is_ready(json_object_get(
            json_object_get(call->references, referent_uid(item, "/workerVersion")), "observed"));
    if (readiness.ready != is_ready(call->observed) &&
        !edge_write(call, outcome, show_readiness, &readiness))
        return;
    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed = json_copy((json_t *)call->observed);
    json_object_set_new(outcome->observed, "ready", json_boolean(readiness.ready));
}

const struct edge_form worker_deployment = {
    "forms/edge/worker-deployment-0.4.0.json",
    .behaviour = {.admit = admit, .relate = relate, .apply = apply},
    .perform = perform_delete,
    .observe = observe,
};
