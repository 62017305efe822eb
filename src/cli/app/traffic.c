/* Moving the traffic. */
#include "cli/app/app.h"

struct share share_of(const json_t *version, int64_t weight)
{
    return (struct share){json_get_text(version, "name"), json_object_get(version, "spec"), weight};
}

static bool all_serve(const struct share *shares, size_t count, const char *form)
{
    for (size_t i = 0; i < count; i++)
        if (handler_lacking(shares[i].spec, form))
            return false;
    return true;
}

void traffic_plan(struct app *app, struct plan *plan, const struct share *shares, size_t count)
{
    json_t *versions = json_array(), *resource;
    const char *name;

    for (size_t i = 0; i < count; i++)
        json_array_append_new(versions, json_pack("{so sI}", "workerVersion",
                                                  app_reference(app, shares[i].name), "weight",
                                                  (json_int_t)shares[i].weight));
    app_want(app, plan,
             (struct document){.form = FORM_DEPLOYMENT,
                               .name = app_part_name(app, "deployment"),
                               .spec = json_pack("{so so}", "worker", app_reference(app, app->name),
                                                 "versions", versions),
                               .stage = STAGE_SWITCH});
    if (all_serve(shares, count, FORM_ENDPOINT))
        app_want(
            app, plan,
            attachment_document(app, FORM_ENDPOINT, app_part_name(app, "endpoint"), json_object()));
    json_object_foreach(app->resources, name, resource)
        if (!all_serve(shares, count, json_get_text(resource, "form")))
            app_doom(app, plan, resource, STAGE_DETACH);
}

/* The old Versions serve on after a switch that failed, and so get back what made way for it. */
static int attach_again(struct app *app, const struct plan *failed)
{
    AUTO_PLAN plan;

    app_plan(&plan, app);
    for (EACH_STEP(step, failed->steps))
        if (step->is_doomed && step->document->stage == STAGE_DETACH && step->current &&
            step->outcome == OUTCOME_SUCCEEDED)
            app_want(app, &plan,
                     (struct document){.form = step->form->url,
                                       .name = step->name,
                                       .spec = json_deep_copy(step->current->spec)});
    return app_tidy(app, &plan);
}

int traffic_run(struct app *app, struct plan *plan)
{
    if (!plan_has_changes(plan))
        return 0;
    if (plan_upload(plan) < 0)
        return -1;

    const struct step *deployment =
        plan_step_named(plan, app->session->space, app_part_name(app, "deployment"));
    int status = plan_run(plan);

    if (status < 0 || status == EXIT_UNFINISHED || session_interrupted()) {
        app->session->failure_status = status > 0 ? status : EXIT_FAILURE;
        return hint(app->session, "run it again to go on from here; nothing is done twice");
    }
    for (EACH_STEP(step, plan->order))
        if (step->verb == VERB_CREATE && step->outcome == OUTCOME_SUCCEEDED)
            json_object_set(app->created, step->name, json_null());
    if (app_survey(app) < 0 ||
        (deployment && deployment->outcome != OUTCOME_SUCCEEDED && attach_again(app, plan) < 0))
        return -1;
    return status;
}

int traffic_plan_all(struct app *app, struct plan *plan, const json_t *version)
{
    struct share all = share_of(version, ALL_TRAFFIC);

    app_plan(plan, app);
    traffic_plan(app, plan, &all, 1);
    attachments_restore(app, plan, version);
    return plan_from_manifest(plan);
}

int traffic_give_all(struct app *app, const json_t *version)
{
    AUTO_PLAN plan;

    return traffic_plan_all(app, &plan, version) < 0 ? -1 : traffic_run(app, &plan);
}
