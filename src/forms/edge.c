#include "forms/edge.h"

#include "base/embedded.h"
#include "engine/documents.h"
#include "engine/lane.h"
#include "forms/artifact.h"

extern const struct edge_form actor_namespace;
extern const struct edge_form at_least_once_queue;
extern const struct edge_form durable_workflow;
extern const struct edge_form edge_kv_namespace;
extern const struct edge_form module_worker;
extern const struct edge_form object_bucket;
extern const struct edge_form queue_consumer;
extern const struct edge_form sqlite_database;
extern const struct edge_form sqlite_migration_applications[3];
extern const struct edge_form v1_artifacts[3];
extern const struct edge_form v1_migration_application;
extern const struct edge_form v1_sqlite_database;
extern const struct edge_form worker_cron_trigger;
extern const struct edge_form worker_custom_domain;
extern const struct edge_form worker_deployment;
extern const struct edge_form worker_endpoint;
extern const struct edge_form worker_version;

/* The engine looks at the last first, so v1's targets cost v2 nothing here. */
static const struct edge_form *const forms[] = {
    &v1_artifacts[0],
    &v1_artifacts[1],
    &v1_artifacts[2],
    &v1_migration_application,
    &v1_sqlite_database,
    &actor_namespace,
    &at_least_once_queue,
    &durable_workflow,
    &edge_kv_namespace,
    &module_worker,
    &object_bucket,
    &queue_consumer,
    &sqlite_database,
    &sqlite_migration_applications[0],
    &sqlite_migration_applications[1],
    &sqlite_migration_applications[2],
    &sqlite_migration_sets[0],
    &sqlite_migration_sets[1],
    &sqlite_migration_sets[2],
    &static_asset_bundle,
    &worker_bundle,
    &worker_cron_trigger,
    &worker_custom_domain,
    &worker_deployment,
    &worker_endpoint,
    &worker_version,
};

enum {
    CALLS_AT_ONCE = 16
};

/* In the order of `forms`. */
static struct {
    const char *url;
    struct behaviour behaviour;
} served[COUNT(forms)];

static atomic_bool stopping;

bool edge_is_stopping(void)
{
    return stopping;
}

struct fenced {
    const struct edge_call *call;
    transaction *run;
    void *context;
    bool stands;
};

bool edge_call_stands(struct txn *txn, const struct edge_call *call)
{
    struct resource resource;

    return store_get_resource(txn, call->uid, &resource) && resource.name &&
           (!call->fence || resource.fence == call->fence);
}

static void run_fenced(struct txn *txn, void *context)
{
    struct fenced *fenced = context;

    fenced->stands = edge_call_stands(txn, fenced->call);
    if (fenced->stands)
        fenced->run(txn, fenced->context);
}

bool edge_write(const struct edge_call *call, struct outcome *outcome, transaction *run,
                void *context)
{
    struct fenced fenced = {call, run, context, false};
    AUTO_POOL pool = {0};

    if (store_write(apps.engine->store, &pool, run_fenced, &fenced) != STORE_OK)
        outcome_explain(outcome, VERDICT_UNKNOWN, "store_unavailable",
                        "the Host's store is full, failing or out of reach");
    else if (!fenced.stands)
        outcome_explain(outcome, VERDICT_UNKNOWN, "superseded", "a later call has taken over");
    else
        return true;
    return false;
}

struct purge {
    bool (*some)(struct txn *txn, const char *uid);
    const char *uid;
    bool has_more;
};

static void purge_some(struct txn *txn, void *context)
{
    struct purge *purge = context;

    purge->has_more = purge->some(txn, purge->uid);
}

bool edge_purge(const struct edge_call *call, struct outcome *outcome,
                bool (*some)(struct txn *txn, const char *uid))
{
    struct purge purge = {some, call->uid, true};

    while (purge.has_more) {
        if (edge_is_stopping()) {
            outcome_explain(outcome, VERDICT_UNKNOWN, "interrupted", "the Host is stopping");
            return false;
        }
        if (!edge_write(call, outcome, purge_some, &purge))
            return false;
    }
    return true;
}

static const struct edge_form *form_of(const json_t *resource)
{
    size_t i = 0;

    while (!served[i].url || !streq(served[i].url, json_get_text(resource, "form")))
        i++;
    return forms[i];
}

static struct edge_call read_call(const json_t *document)
{
    const json_t *resource = json_object_get(document, "resource");
    const json_t *operation = json_object_get(document, "operation");
    struct str action = json_str(json_object_get(operation, "action"));

    return (struct edge_call){
        .action = operation ? str_index(action, action_names, ACTION_COUNT) : ACTION_UPDATE,
        .uid = json_get_text(resource, "uid"),
        .space = json_get_text(resource, "space"),
        .fence = json_get_int(operation, "fence"),
        .resource = resource,
        .spec = json_object_get(resource, "spec"),
        .observed = json_object_get(resource, "observed"),
        .references = json_object_get(document, "references"),
        .state = json_object_get(document, "state"),
        .private_inputs = json_object_get(document, "privateInputs"),
    };
}

static void call_form(struct target *target, const struct call *call, struct outcome *outcome)
{
    struct edge_call seen = read_call(call->document);
    const struct edge_form *form = form_of(seen.resource);

    (void)target;
    seen.secret_count = json_array_size(call->secrets);
    if (call->verb == VERB_RECONCILE) {
        outcome->verdict = VERDICT_RETRY;
    } else if (call->verb == VERB_APPLY) {
        form->perform(&seen, outcome);
    } else {
        form->observe(&seen, outcome);
        /* So that idle applications cause no writes. */
        if (json_same(outcome->observed, seen.observed))
            json_decref(TAKE(outcome->observed));
    }
}

static void cancel(struct target *target)
{
    (void)target;
    stopping = true;
    loop_cancel_calls();
}

static void keep_target(struct target *target)
{
    (void)target;
}

int edge_forms_serve(struct engine *engine, struct error *error)
{
    static struct target target = {"edge", CALLS_AT_ONCE, call_form, cancel, keep_target};
    struct lane *lanes[LANE_COUNT];

    for (size_t i = 0; i < LANE_COUNT; i++)
        lanes[i] = lane_open(engine, &target);
    for (size_t i = 0; i < COUNT(forms); i++) {
        json_auto_t *descriptor =
            json_parse(embedded_find(host_files, forms[i]->descriptor), 0, error);

        if (!descriptor)
            return error_prefix(error, "%s", forms[i]->descriptor);
        served[i].url = json_get_text(descriptor, "url");
        served[i].behaviour = forms[i]->behaviour;
        served[i].behaviour.never_drifts = !forms[i]->observe;
        if (form_serve(engine, descriptor, &served[i].behaviour, lanes[forms[i]->lane], error) < 0)
            return error_prefix(error, "%s", forms[i]->descriptor);
    }
    return 0;
}
