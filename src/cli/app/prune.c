/*
 * After a deploy, the Versions below the serving one are those that served before it, so that a
 * rollback never lands on one that failed, was rolled back, or only had a trial.
 */
#include "cli/app/app.h"

enum {
    KEPT_FOR_ROLLBACK = 4
};

static bool is_settled(const json_t *resource)
{
    return resource_is_in(resource, "idle") || resource_is_in(resource, "error");
}

static bool is_used(const struct app *app, const struct plan *plan, const json_t *target)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (!plan_dooms(plan, resource) && resource_refers_to(resource, target))
            return true;
    return false;
}

void doom_unused_artifacts(struct app *app, struct plan *plan, unsigned stage)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (tako_form_takes_artifact(json_get_text(resource, "form")) && is_settled(resource) &&
            !is_used(app, plan, resource))
            app_doom(app, plan, resource, stage);
}

static void doom_versions(struct app *app, struct plan *plan, int64_t stable, int64_t spared)
{
    size_t earlier = 0;

    for (const json_t *version = version_below(app, INT64_MAX); version;
         version = version_below(app, version_number(version))) {
        bool is_kept = resource_is_in(version, "idle");
        int64_t number = version_number(version);

        if (version_weight(app, version) || !is_settled(version))
            continue;
        if (is_kept)
            is_kept = number <= stable ? earlier++ < KEPT_FOR_ROLLBACK : number <= spared;
        if (!is_kept)
            app_doom(app, plan, version, STAGE_PREPARE);
    }
}

int prune_versions_above(struct app *app, int64_t number)
{
    AUTO_PLAN plan;
    const char *name;
    json_t *resource;

    app_plan(&plan, app);
    plan.is_quiet = true;
    json_object_foreach(app->resources, name, resource)
        if ((version_number(resource) > number || version_is_probe(app, resource)) &&
            is_settled(resource))
            app_doom(app, &plan, resource, STAGE_PREPARE);
    return app_tidy(app, &plan);
}

void app_prune(struct app *app, int64_t stable, int64_t newest, const struct plan *done)
{
    AUTO_PLAN plan;
    const char *name;
    json_t *resource;

    app_plan(&plan, app);
    plan.is_quiet = true;
    /* A deploy that failed before the switch takes only its own Versions with it. */
    doom_versions(app, &plan, stable,
                  done || version_number(version_stable(app, NULL)) > newest ? 0 : newest);
    json_object_foreach(app->resources, name, resource)
        if (version_is_probe(app, resource) && is_settled(resource))
            app_doom(app, &plan, resource, STAGE_PREPARE);
    /* A database keeps its own list of what has been applied to it. */
    json_object_foreach(app->resources, name, resource)
        if (resource_is(resource, FORM_MIGRATE) && is_settled(resource) &&
            (done ? !plan_document_for(done, resource) : resource_is_in(resource, "error")))
            app_doom(app, &plan, resource, STAGE_PREPARE);
    doom_unused_artifacts(app, &plan, STAGE_PREPARE);
    if (plan_from_manifest(&plan) == 0)
        plan_run(&plan);
}
