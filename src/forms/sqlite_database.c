/* SQLiteDatabase: a file, which is made once and never again. */
#include "apps/sql/sqlite.h"
#include "forms/edge.h"

/* Whether the database exists after the method, or -1. */
static int manage(const struct edge_call *call, const char *method, struct error *error)
{
    json_auto_t *result = sqlite_manage(call->uid, method, NULL, error);

    return result ? json_is_true(json_object_get(result, "exists")) : -1;
}

static void conclude(struct outcome *outcome, int exists, const struct error *error)
{
    if (exists < 0) {
        outcome_explain(outcome, VERDICT_UNKNOWN, "backend_unavailable", "%s", error->message);
        return;
    }
    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed = json_pack("{sb}", "databaseExists", exists);
}

static void observe(const struct edge_call *call, struct outcome *outcome)
{
    struct error error;

    conclude(outcome, manage(call, "exists", &error), &error);
}

static void create(const struct edge_call *call, struct outcome *outcome)
{
    struct error error, ignored;
    int exists = manage(call, "create", &error);

    if (exists < 0 && manage(call, "exists", &ignored) == 0)
        outcome_explain(outcome, VERDICT_FAILED, "backend_unavailable", "%s", error.message);
    else
        conclude(outcome, exists, &error);
}

static void confirm(const struct edge_call *call, struct outcome *outcome)
{
    observe(call, outcome);
    if (json_is_false(json_object_get(outcome->observed, "databaseExists")))
        outcome_explain(outcome, VERDICT_FAILED, "backend_unavailable",
                        "the database's file is missing; restore it, or delete this Resource");
}

static void perform(const struct edge_call *call, struct outcome *outcome)
{
    struct error error;

    if (call->action == ACTION_DELETE)
        conclude(outcome, manage(call, "remove", &error), &error);
    else if (json_number_value(json_object_get(call->resource, "observedGeneration")) == 0)
        create(call, outcome);
    else
        confirm(call, outcome);
}

const struct edge_form sqlite_database = {
    .descriptor = "forms/edge/sqlite-database-0.2.0.json",
    .lane = LANE_QUICK,
    .perform = perform,
    .observe = observe,
};

const struct edge_form v1_sqlite_database = {
    .descriptor = "forms/v1/sqlite-database.json",
    .lane = LANE_QUICK,
    .perform = perform,
    .observe = observe,
};
