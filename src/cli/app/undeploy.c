/* `tako undeploy`: the one command for apps that deletes data. */
#include "cli/app/app.h"
#include "cli/input.h"
#include "cli/output.h"

/* The Host would refuse the other way round, and only some of it follows from references. */
enum {
    STAGE_ENTRIES,
    STAGE_DEPLOYMENT,
    STAGE_REST
};

static unsigned stage_for(const json_t *resource)
{
    if (resource_is_attachment(resource))
        return STAGE_ENTRIES;
    return resource_is(resource, FORM_DEPLOYMENT) ? STAGE_DEPLOYMENT : STAGE_REST;
}

/* Whether data refers to it, as an Actor's does to the Worker. */
static bool holds_data(const struct app *app, const json_t *target)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (resource_is_data(resource) &&
            (resource == target || resource_refers_to(resource, target)))
            return true;
    return false;
}

static void doom_all(struct app *app, struct plan *plan, bool keeps_data)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (!keeps_data || !holds_data(app, resource))
            app_doom(app, plan, resource, stage_for(resource));
}

static void doom_unused(struct app *app, struct plan *plan)
{
    const char *name, *other_name;
    json_t *resource, *other;

    json_object_foreach(app->resources, name, resource) {
        if (resource_is(resource, FORM_VERSION) && !version_weight(app, resource))
            app_doom(app, plan, resource, STAGE_REST);
        if (!resource_is_data(resource) || data_is_served(app, resource))
            continue;
        app_doom(app, plan, resource, STAGE_REST);
        json_object_foreach(app->resources, other_name, other)
            if (resource_refers_to(other, resource))
                app_doom(app, plan, other, stage_for(other));
    }
    doom_unused_artifacts(app, plan, STAGE_REST);
}

/* Found out now, since by the time that the Host refuses, the app has stopped serving. */
static int check_referrers(const struct app *app, const json_t *target)
{
    struct session *session = app->session;
    json_auto_t *referrers = app_referrers(app, json_get_text(target, "uid"));
    json_t *referrer;
    size_t i;

    if (!referrers)
        return -1;
    json_array_foreach(referrers, i, referrer) {
        if (json_object_get(app->resources, json_get_text(referrer, "name")))
            continue;
        error_set(&session->error, "%s refers to %s, so nothing was deleted",
                  json_get_text(referrer, "name"), json_get_text(target, "name"));
        return hint(session, "take it out of that app and deploy; `tako undeploy THAT --unused` "
                             "then deletes its old Versions");
    }
    return 0;
}

static int confirm_loss(const struct app *app, const struct plan *plan)
{
    struct session *session = app->session;
    AUTO_BUF data = {0};

    for (EACH_STEP(step, plan->steps)) {
        bool is_data = resource_is_data(step->current->json);

        if ((is_data || streq(step->name, app->name)) &&
            check_referrers(app, step->current->json) < 0)
            return -1;
        if (is_data)
            buf_printf(&data, "%s%s", data.len ? ", " : "", step->name);
    }
    plan_show(plan, session->format == FORMAT_TABLE ? stdout : stderr);
    fflush(stdout);
    if (data.len)
        return confirm(session, "All that is stored in %s will be lost. Delete?", data.ptr);
    return confirm(session, "No stored data will be lost. Delete?");
}

static int run_undeploy(struct session *session)
{
    AUTO_APP app = {0};
    AUTO_PLAN plan = {0};

    if (flag_given(session, "unused") && flag_given(session, "keep-data"))
        return error_set(&session->error, "give --unused or --keep-data, not both");
    if (app_open(&app, session) < 0)
        return -1;
    app_plan(&plan, &app);
    plan.destroys = true;
    if (flag_given(session, "unused"))
        doom_unused(&app, &plan);
    else
        doom_all(&app, &plan, flag_given(session, "keep-data"));
    if (plan_from_manifest(&plan) < 0 || (plan_has_changes(&plan) && confirm_loss(&app, &plan) < 0))
        return -1;
    return plan_carry_out(&plan);
}

const struct command command_undeploy = {
    .name = "undeploy",
    .arguments = "[APP]",
    .summary = "Delete an app with its data, or the parts that it no longer uses",
    .description = "It shows what would go, names the data that would be lost, and asks "
                   "first.\n\n" APP_ARGUMENT,
    .flags =
        FLAGS({"keep-data", 0, NULL, "leave the stored data for a later deploy", false},
              {"unused", 0, NULL, "only old Versions, and data that no serving one binds", false},
              FLAG_TIMEOUT),
    .examples = EXAMPLES({"All of it", "tako undeploy shop"},
                         {"What has left tako.yaml", "tako undeploy shop --unused"}),
    .run = run_undeploy,
};
