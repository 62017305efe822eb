/*
 * SQLiteMigrationApplication. The ledger in the database says what has run, so performing it again
 * after a crash goes on from the first file that has no entry.
 */
#include "apps/sql/sqlite.h"
#include "engine/documents.h"
#include "forms/edge.h"

static int require_made(struct txn *txn, const json_t *spec, const char *pointer,
                        struct problem *problem)
{
    struct resource target;

    if (!resource_load(txn, referent_uid(spec, pointer), &target) || target.observed_generation > 0)
        return 0;
    return refuse(problem, DEPENDENCY_CONFLICT,
                  "/spec%s refers to a Resource whose creation has not succeeded", pointer);
}

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    if (change->action == ACTION_DELETE)
        return 0;
    return require_made(txn, change->spec, "/database", problem) < 0
               ? -1
               : require_made(txn, change->spec, "/migrationSet", problem);
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    (void)txn;
    if (change->action == ACTION_DELETE)
        outcome->verdict = VERDICT_SUCCEEDED;
}

/* Only the path and the digest of each. */
static json_t *entries_of(const json_t *files)
{
    json_t *entries = json_array();
    const json_t *file;
    size_t i;

    json_array_foreach(files, i, file)
        json_array_append_new(entries, json_pack("{sO sO}", "path", json_object_get(file, "path"),
                                                 "sha256", json_object_get(file, "sha256")));
    return entries;
}

static json_t *target_of(const struct edge_call *call)
{
    const json_t *set =
        json_object_get(call->references, referent_uid(call->spec, "/migrationSet"));

    return entries_of(json_pointer_get(set, "/observed/files"));
}

/* NULL unless both lists are known. */
static json_t *observation(const struct edge_call *call, const json_t *result)
{
    const json_t *ledger = json_object_get(result, "entries");
    json_auto_t *applied = entries_of(ledger), *target = target_of(call);

    if (!ledger || json_array_size(target) == 0)
        return NULL;
    return json_pack("{ss ss sO sO sb}", "databaseUid", referent_uid(call->spec, "/database"),
                     "migrationSetUid", referent_uid(call->spec, "/migrationSet"), "appliedEntries",
                     applied, "targetEntries", target, "ready", json_same(applied, target));
}

static void observe(const struct edge_call *call, struct outcome *outcome)
{
    struct error error;
    json_auto_t *result =
        sqlite_manage(referent_uid(call->spec, "/database"), "ledger", NULL, &error);

    outcome->observed = observation(call, result);
    if (outcome->observed)
        outcome->verdict = VERDICT_SUCCEEDED;
    else
        outcome_explain(outcome, VERDICT_UNKNOWN, "backend_unavailable", "%s",
                        result ? "the Set has no verified files" : error.message);
}

static void perform(const struct edge_call *call, struct outcome *outcome, unsigned rights)
{
    AUTO_FREE char *author = xasprintf(
        "%s/%.0f", call->uid, json_number_value(json_object_get(call->resource, "generation")));
    json_auto_t *files = target_of(call);
    struct error error;

    if (json_array_size(files) == 0) {
        outcome_explain(outcome, VERDICT_FAILED, "artifact_invalid",
                        "the Set has no verified files");
        return;
    }

    json_auto_t *result = sqlite_manage(
        referent_uid(call->spec, "/database"), "migrate",
        json_pack("{sO si ss}", "files", files, "rights", rights, "author", author), &error);
    const json_t *failure = json_object_get(result, "error");

    outcome->observed = observation(call, result);
    if (failure) {
        if (json_is_true(json_object_get(result, "changed")))
            outcome->effect = EFFECT_PARTIAL;
        outcome_explain(outcome, VERDICT_FAILED, json_get_text(failure, "code"), "%s",
                        json_get_text(failure, "message"));
    } else if (outcome->observed) {
        outcome->verdict = VERDICT_SUCCEEDED;
    } else {
        outcome_explain(outcome, VERDICT_UNKNOWN, "backend_unavailable", "%s",
                        result ? "the ledger cannot be read" : error.message);
    }
}

static void perform_0_2(const struct edge_call *call, struct outcome *outcome)
{
    perform(call, outcome, 0);
}

static void perform_0_3(const struct edge_call *call, struct outcome *outcome)
{
    perform(call, outcome, DB_DEFER);
}

static void perform_0_4(const struct edge_call *call, struct outcome *outcome)
{
    perform(call, outcome, DB_DEFER | DB_INTROSPECT);
}

#define APPLICATION(file, performer)                                                               \
    {                                                                                              \
        .descriptor = "forms/" file ".json", .behaviour = {.relate = relate, .apply = apply},      \
        .lane = LANE_SLOW, .perform = (performer), .observe = observe,                             \
    }

const struct edge_form sqlite_migration_applications[] = {
    APPLICATION("edge/sqlite-migration-application-0.2.0", perform_0_2),
    APPLICATION("edge/sqlite-migration-application-0.3.0", perform_0_3),
    APPLICATION("edge/sqlite-migration-application-0.4.0", perform_0_4),
};

const struct edge_form v1_migration_application =
    APPLICATION("v1/sqlite-migration-application", perform_0_4);
