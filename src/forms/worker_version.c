/* WorkerVersion: it becomes ready through a trial start of its code. */
#include "forms/worker_version.h"

#include "apps/sandbox.h"
#include "forms/serving.h"

static bool has_index(const json_t *assets)
{
    const json_t *file;
    size_t i;

    json_array_foreach(json_object_get(assets, "files"), i, file)
        if (streq(json_get_text(file, "path"), "index.html"))
            return true;
    return false;
}

static int check_artifact(struct txn *txn, const json_t *spec, const char *pointer,
                          struct problem *problem)
{
    json_auto_t *observed = observed_of(txn, referent_uid(spec, pointer));

    if (observed && !json_object_get(observed, "files"))
        return refuse(problem, DEPENDENCY_CONFLICT,
                      "/spec%s is not verified; see its last Operation", pointer);
    return 0;
}

static int check_assets(struct txn *txn, const json_t *spec, struct problem *problem)
{
    json_auto_t *assets = observed_of(txn, referent_uid(spec, "/assets/bundle"));

    if (!assets || has_index(assets) ||
        streq(json_get_text(json_object_get(spec, "assets"), "notFoundHandling"), "none"))
        return 0;
    return refuse(problem, INVALID_SPEC,
                  "/spec/assets/notFoundHandling needs an index.html at the root of the assets");
}

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    const json_t *binding;
    size_t i;

    if (change->action == ACTION_DELETE)
        return version_is_busy(change->uid)
                   ? refuse(problem, DEPENDENCY_CONFLICT,
                            "this Version is still finishing work, which can take 15 minutes")
                   : 0;
    if (check_artifact(txn, change->spec, "/bundle", problem) < 0 ||
        check_artifact(txn, change->spec, "/assets/bundle", problem) < 0)
        return -1;
    json_array_foreach(json_object_get(change->spec, "serviceBindings"), i, binding)
        if (require_of_worker(txn, referent_uid(binding, "/resource"), NEED_HTTP, NULL, problem) <
            0)
            return -1;
    return check_assets(txn, change->spec, problem);
}

static json_t *observation(const struct edge_call *call, bool resolved, bool verified)
{
    return json_pack("{sb sb so*}", "ready", resolved && verified, "resolvedBindings", resolved,
                     "bundleVerified",
                     json_object_get(call->spec, "bundle") ? json_boolean(verified) : NULL);
}

struct trial {
    const struct edge_call *call;
    struct outcome *outcome;
};

static void run_trial(void *argument)
{
    const struct trial *trial = argument;
    CLEANUP(version_release_pointer) struct version *version = NULL;
    struct outcome *outcome = trial->outcome;
    const char *code = NULL;
    struct error error;

    if (version_get(trial->call->uid, &version) != FOUND)
        return;
    bool verified = !version->bundle || version_try(version, &outcome->state, &code, &error) == 0;
    if (fiber_is_cancelled())
        return;
    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed = observation(trial->call, true, verified);
    if (!verified)
        outcome_explain(outcome, VERDICT_FAILED, code, "%s", error.message);
}

static void perform(const struct edge_call *call, struct outcome *outcome)
{
    if (call->action != ACTION_DELETE)
        loop_call(run_trial, &(struct trial){call, outcome});
    else if (confirm_retirement(referent_uid(call->spec, "/worker"), call->uid, outcome))
        outcome->verdict = VERDICT_SUCCEEDED;
}

static bool is_held(const struct edge_call *call, const char *pointer)
{
    const char *uid = referent_uid(call->spec, pointer);

    return !uid || json_pointer_get(json_object_get(call->references, uid), "/observed/files");
}

/* It passed its trial, so all that it can lose is its secrets or its files. */
static void observe(const struct edge_call *call, struct outcome *outcome)
{
    size_t secrets = json_array_size(json_object_get(call->spec, "requiredSensitiveVars"));

    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed = observation(call, call->secret_count == secrets,
                                    is_held(call, "/bundle") && is_held(call, "/assets/bundle"));
}

const struct edge_form worker_version = {
    "forms/edge/worker-version-0.5.0.json",
    .behaviour = {.admit = worker_version_admit, .relate = relate},
    .perform = perform,
    .observe = observe,
};
