/* EdgeKVNamespace and ObjectBucket. Each is a collection of items, with limits of its own. */
#include "apps/items/items.h"
#include "forms/edge.h"
#include "wire/data.h"

/* A delete that has items to remove gets no verdict. Returns whether the collection exists. */
static bool apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    if (change->action == ACTION_DELETE) {
        if (!store_drop_collection(txn, change->uid))
            outcome->verdict = VERDICT_SUCCEEDED;
        return false;
    }
    if (change->action == ACTION_CREATE) {
        store_add_collection(txn, change->uid);
    } else if (!store_has_collection(txn, change->uid)) {
        outcome_explain(outcome, VERDICT_FAILED, "data_not_found",
                        "this Resource's data is gone; delete it and create another");
        return false;
    }
    outcome->verdict = VERDICT_SUCCEEDED;
    return true;
}

static void apply_namespace(struct txn *txn, const struct form_change *change,
                            struct outcome *outcome)
{
    outcome->observed =
        json_pack("{sb si si si ss}", "namespaceExists", apply(txn, change, outcome), "maxKeyBytes",
                  KV_MAX_KEY_BYTES, "maxValueBytes", KV_MAX_VALUE_BYTES, "maxMetadataBytes",
                  KV_MAX_METADATA_BYTES, "consistency", "eventual");
}

static void apply_bucket(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    outcome->observed =
        json_pack("{sb si sI si si ss}", "bucketExists", apply(txn, change, outcome), "maxKeyBytes",
                  BUCKET_MAX_KEY_BYTES, "maxObjectBytes", (json_int_t)BUCKET_MAX_OBJECT_BYTES,
                  "maxSinglePutBytes", BUCKET_MAX_PUT_BYTES, "maxMultipartParts", BUCKET_MAX_PARTS,
                  "consistency", "strong-read-after-write");
}

static void expect_loose_parts(void *unused)
{
    (void)unused;
    sweeper_expect(sweeper_due());
}

static bool purge_some(struct txn *txn, const char *uid)
{
    loop_post(expect_loose_parts, NULL);
    return store_purge_collection(txn, uid, sweeper_due());
}

/* Only a delete gets here. */
static void purge(const struct edge_call *call, struct outcome *outcome)
{
    if (edge_purge(call, outcome, purge_some))
        outcome->verdict = VERDICT_SUCCEEDED;
}

const struct edge_form edge_kv_namespace = {
    .descriptor = "forms/edge/edge-kv-namespace-0.2.0.json",
    .behaviour = {.apply = apply_namespace},
    .lane = LANE_SLOW,
    .perform = purge,
};

const struct edge_form object_bucket = {
    .descriptor = "forms/edge/object-bucket-0.2.0.json",
    .behaviour = {.apply = apply_bucket},
    .lane = LANE_SLOW,
    .perform = purge,
};
