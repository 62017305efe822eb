#include "forms/serving.h"

#include "apps/actors/actors.h"
#include "apps/catalog.h"
#include "apps/workflows/workflows.h"
#include "engine/documents.h"
#include "engine/secrets.h"
#include "forms/queue_consumer.h"
#include "wire/classes.h"

static const struct {
    const char *form;
    enum need need;
    const char *readiness; /* the member of `observed` that follows the Deployment */
} dependents[] = {
    {EDGE_FORM("WorkerEndpoint", "0.3.0"), NEED_HTTP, "activeDeploymentRouteReady"},
    {EDGE_FORM("WorkerCustomDomain", "0.3.0"), NEED_HTTP, "activeDeploymentRouteReady"},
    {EDGE_FORM("WorkerCronTrigger", "0.3.0"), NEED_SCHEDULED, NULL},
    {EDGE_FORM("QueueConsumer", "0.3.0"), NEED_QUEUE, NULL},
    {EDGE_FORM("ActorNamespace", "0.3.0"), NEED_ACTOR, "ready"},
    {DURABLE_WORKFLOW, NEED_WORKFLOW, "ready"},
    {WORKER_VERSION, NEED_HTTP, NULL}, /* only one with a service binding to it */
};

static const char *const lacks[] = {
    [NEED_HTTP] = "a fetch handler or assets",
    [NEED_SCHEDULED] = "a scheduled handler",
    [NEED_QUEUE] = "a queue handler",
};

/* A Version's private state is the classes that its trial found. */
json_t *version_classes(const struct resource *version)
{
    AUTO_BUF text = {0};
    struct error error;

    state_write(&text, apps.engine, version);
    return json_parse(buf_str(&text), 0, &error);
}

static bool meets(struct txn *txn, const struct resource *version, enum need need)
{
    json_auto_t *spec = json_from_store(txn, version->spec);

    if (need == NEED_HTTP)
        return declares(spec, "fetch") || json_object_get(spec, "assets");
    return declares(spec, need == NEED_QUEUE ? "queue" : "scheduled");
}

static int require_class(const struct resource *version, enum need need, const char *class_name,
                         const char *needer, struct problem *problem)
{
    json_auto_t *classes = version_classes(version);
    AUTO_FREE char *fault = class_fault(classes, need == NEED_ACTOR, class_name);

    if (!fault)
        return 0;
    return refuse(problem, DEPENDENCY_CONFLICT,
                  "as long as it exists, %s needs its class in every deployed Version, and %s %s",
                  needer, version->name, fault);
}

static int require(struct txn *txn, const json_t *versions, enum need need, const char *class_name,
                   const char *needer, struct problem *problem)
{
    bool is_class = need == NEED_ACTOR || need == NEED_WORKFLOW;
    const json_t *item;
    size_t i;

    json_array_foreach(versions, i, item) {
        struct resource version;

        if (!resource_load(txn, json_get_text(item, "resourceUid"), &version))
            continue;
        if (is_class && require_class(&version, need, class_name, needer, problem) < 0)
            return -1;
        if (!is_class && !meets(txn, &version, need))
            return refuse(problem, DEPENDENCY_CONFLICT,
                          "%s needs every deployed Version to have %s, and %s does not", needer,
                          lacks[need], version.name);
    }
    return 0;
}

int require_of_worker(struct txn *txn, const char *worker, enum need need, const char *class_name,
                      struct problem *problem)
{
    json_auto_t *versions = selected_versions(txn, worker);

    return require(txn, versions, need, class_name, "this Resource", problem);
}

struct survey {
    struct txn *txn;
    json_t *documents;
};

static bool note_referrer(const struct resource_view *view, void *context)
{
    struct survey *survey = context;

    json_array_append_new(survey->documents, json_from_store(survey->txn, view->document));
    return true;
}

static json_t *referrers_of(struct txn *txn, const char *worker)
{
    struct survey survey = {txn, json_array()};

    store_list_referrers(txn, worker, (struct span){"", INT32_MAX}, note_referrer, &survey);
    return survey.documents;
}

static bool calls(const json_t *spec, const char *worker)
{
    const json_t *binding;
    size_t i;

    json_array_foreach(json_object_get(spec, "serviceBindings"), i, binding)
        if (streq(referent_uid(binding, "/resource"), worker))
            return true;
    return false;
}

/* Its row of `dependents`, or -1. */
static int dependence_of(const json_t *referrer, const char *worker)
{
    const char *form = json_get_text(referrer, "form");

    if (streq(form, WORKER_VERSION) && !calls(json_object_get(referrer, "spec"), worker))
        return -1;
    for (size_t i = 0; i < COUNT(dependents); i++)
        if (streq(dependents[i].form, form))
            return (int)i;
    return -1;
}

int require_of_versions(struct txn *txn, const char *worker, const json_t *versions,
                        struct problem *problem)
{
    json_auto_t *referrers = referrers_of(txn, worker);
    const json_t *referrer;
    size_t i;

    json_array_foreach(referrers, i, referrer) {
        const char *class_name = json_get_text(json_object_get(referrer, "spec"), "className");
        int row = dependence_of(referrer, worker);

        if (row >= 0 && require(txn, versions, dependents[row].need, class_name,
                                json_get_text(referrer, "name"), problem) < 0)
            return -1;
    }
    return 0;
}

bool worker_is_ready(struct txn *txn, const char *worker)
{
    json_auto_t *observed = observed_of(txn, worker);

    return json_is_true(json_object_get(observed, "ready"));
}

void show_deployment(struct txn *txn, const char *worker, const char *deployment, bool ready)
{
    json_auto_t *referrers = referrers_of(txn, worker);
    const json_t *referrer;
    size_t i;

    amend_observed(txn, worker,
                   json_pack("{ss? sb}", "activeDeploymentUid", deployment, "ready", ready));
    json_array_foreach(referrers, i, referrer) {
        int row = dependence_of(referrer, worker);

        if (row >= 0 && dependents[row].readiness)
            amend_observed(txn, json_get_text(referrer, "uid"),
                           json_pack("{sb}", dependents[row].readiness, ready));
        if (row >= 0 && dependents[row].need == NEED_WORKFLOW && ready)
            workflow_resume(txn, json_get_text(referrer, "uid"));
        if (row >= 0 && dependents[row].need == NEED_ACTOR && ready)
            duties_hasten(txn, &begun_alarm_duty, json_get_text(referrer, "uid"));
        if (row >= 0 && dependents[row].need == NEED_QUEUE)
            consumer_follow(txn, referrer, deployment != NULL);
    }
}
