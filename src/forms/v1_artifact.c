/*
 * The targets of v1's three artifact Forms. The upload's commit has checked every byte, so a
 * Resource only takes custody. It shows its files as v2's do, which is what a migration reads.
 */
#include "apps/artifacts/artifacts.h"
#include "base/clock.h"
#include "engine/documents.h"
#include "forms/edge.h"
#include "store/artifacts.h"
#include "store/v1.h"

static json_t *manifest_of(struct txn *txn, const struct form_change *change,
                           struct v1_manifest *record)
{
    const char *digest = json_get_text(change->spec, "manifestDigest");

    if (!store_v1_find_manifest(txn, change->principal, digest, record))
        return NULL;
    return json_from_store(txn, record->document);
}

static int require_kind(struct txn *txn, const struct form_change *change, const char *kind,
                        struct problem *problem)
{
    struct v1_manifest record;

    if (change->action != ACTION_CREATE)
        return 0;

    json_auto_t *manifest = manifest_of(txn, change, &record);
    if (!manifest)
        return refuse(problem, ARTIFACT_MISSING,
                      "/spec/manifestDigest is no committed manifest of yours; upload it first");
    if (!streq(json_get_text(manifest, "kind"), kind))
        return refuse(problem, ARTIFACT_INVALID, "/spec/manifestDigest must name a %s, not a %s",
                      kind, json_get_text(manifest, "kind"));
    return 0;
}

static int relate_modules(struct txn *txn, const struct form_change *change,
                          struct problem *problem)
{
    return require_kind(txn, change, "WorkerBundle", problem);
}

static int relate_assets(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    return require_kind(txn, change, "StaticAssetBundle", problem);
}

static int relate_migrations(struct txn *txn, const struct form_change *change,
                             struct problem *problem)
{
    return require_kind(txn, change, "MigrationBundle", problem);
}

static void take_custody(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    struct v1_manifest custody;
    json_auto_t *manifest = manifest_of(txn, change, &custody);
    json_t *files, *entry;
    size_t i;

    if (!manifest) {
        outcome_explain(outcome, VERDICT_FAILED, "artifact_missing", "the upload has just expired");
        return;
    }
    custody.holder = change->uid;
    custody.space = change->space;
    custody.expires = NEVER;
    store_v1_put_manifest(txn, &custody);
    outcome->observed = json_pack("{so}", "files", files = json_array());
    json_array_foreach(v1_manifest_entries(manifest), i, entry) {
        store_v1_adopt_file(txn, &custody, v1_entry_sha256(entry));
        json_array_append_new(files, json_pack("{ss ss}", "path", v1_entry_path(entry), "sha256",
                                               v1_entry_sha256(entry)));
    }
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    outcome->verdict = VERDICT_SUCCEEDED;
    if (change->action == ACTION_CREATE)
        take_custody(txn, change, outcome);
    if (change->action != ACTION_DELETE)
        return;
    store_v1_drop_manifest(txn, change->uid);
    store_release_holds(txn, change->space, change->uid);
    collector_expect(0);
}

#define TARGET(file, rule)                                                                         \
    {                                                                                              \
        .descriptor = "forms/v1/" file ".json", .behaviour = {.relate = (rule), .apply = apply }   \
    }

const struct edge_form v1_artifacts[] = {
    TARGET("worker-bundle", relate_modules),
    TARGET("static-asset-bundle", relate_assets),
    TARGET("sqlite-migration-set", relate_migrations),
};
