#include "apps/records.h"

#include "engine/documents.h"
#include "engine/work.h"
#include "store/claims.h"

const char *referent_uid(const json_t *spec, const char *pointer)
{
    return json_get_text(json_pointer_get(spec, pointer), "resourceUid");
}

bool declares(const json_t *spec, const char *handler)
{
    return json_has_text(json_object_get(spec, "handlers"), handler);
}

static bool load_live(struct txn *txn, const char *uid, struct resource *resource)
{
    return uid && resource_load(txn, uid, resource) && resource->name;
}

json_t *spec_of(struct txn *txn, const char *uid)
{
    struct resource resource;

    return load_live(txn, uid, &resource) ? json_from_store(txn, resource.spec) : NULL;
}

json_t *observed_of(struct txn *txn, const char *uid)
{
    struct resource resource;

    return load_live(txn, uid, &resource) ? json_from_store(txn, resource.observed) : NULL;
}

json_t *selected_versions(struct txn *txn, const char *worker)
{
    json_auto_t *observed = observed_of(txn, store_claim_holder(txn, CLAIM_DEPLOYMENT, worker));

    if (!json_is_true(json_object_get(observed, "active")))
        return NULL;
    return json_incref(json_object_get(observed, "selectedVersions"));
}

void amend_observed(struct txn *txn, const char *uid, json_t *news)
{
    json_auto_t *before = observed_of(txn, uid);
    struct outcome outcome = {.observed = json_copy(before)};
    struct resource resource;

    json_object_update_new(outcome.observed, news);
    if (!json_same(before, outcome.observed) && resource_load(txn, uid, &resource)) {
        resource_show(txn, &resource, &outcome);
        resource_save(apps.engine, txn, &resource);
    }
    outcome_free(&outcome);
}
