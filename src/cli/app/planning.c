/* How an app's commands hand documents to the planner. */
#include "cli/app/app.h"

void app_plan(struct plan *plan, const struct app *app)
{
    *plan = (struct plan){
        .session = app->session,
        .manifest = {.session = app->session, .indexes = json_object()},
        .known = app->neighbours,
        .will_run = true,
    };
}

void app_want(struct app *app, struct plan *plan, struct document document)
{
    document.space = app->session->space;
    document.element = -1;
    json_array_append_new(app->kept, document.spec);
    if (document.sources)
        json_array_append_new(app->kept, document.sources);
    manifest_append(&plan->manifest, &document);
}

struct document artifact_document(const struct app *app, const char *form, const char *label,
                                  tako_artifact *artifact)
{
    const json_t *place = tako_artifact_spec(artifact);

    return (struct document){
        .form = form,
        .name = app_part_name(app, "%s-%.12s", label, json_get_text(place, "sha256")),
        .spec = json_pack("{sO}", "artifact", place),
        .artifact = artifact};
}

const struct document *plan_document_named(const struct plan *plan, const char *name)
{
    struct resource_key key = resource_key(plan->session->space, name);
    const json_t *index = json_object_get(plan->manifest.indexes, key.text);

    return index ? &plan->manifest.documents[json_integer_value(index)] : NULL;
}

const struct document *plan_document_for(const struct plan *plan, const json_t *resource)
{
    return plan_document_named(plan, json_get_text(resource, "name"));
}

bool plan_dooms(const struct plan *plan, const json_t *resource)
{
    const struct document *document = plan_document_for(plan, resource);

    return document && document->is_doomed;
}

void app_doom(struct app *app, struct plan *plan, const json_t *resource, unsigned stage)
{
    if (!plan_document_for(plan, resource))
        app_want(app, plan,
                 (struct document){.form = json_get_text(resource, "form"),
                                   .name = json_get_text(resource, "name"),
                                   .spec = json_object(),
                                   .stage = stage,
                                   .is_doomed = true});
}

int app_tidy(struct app *app, struct plan *plan)
{
    if (plan->manifest.count == 0)
        return 0;
    return plan_from_manifest(plan) < 0 || plan_run(plan) < 0 ? -1 : app_survey(app);
}
