/* The Actors and Workflows that a deploy adds. */
#include "cli/app/expand.h"
#include "cli/catalog.h"

bool is_new_class(const struct app *app, const struct data_kind *kind, const char *binding)
{
    return kind->is_class && !json_object_get(app->resources, app_data_name(app, binding));
}

bool config_has_new_class(const struct config *config, const struct app *app)
{
    const char *binding;
    json_t *given;

    for (const struct data_kind *kind = data_kinds; kind->key; kind++)
        json_object_foreach(json_object_get(config->root, kind->key), binding, given)
            if (is_new_class(app, kind, binding))
                return true;
    return false;
}

/* A class has one ActorNamespace at most. Returns its name, or NULL. */
static const char *namespace_of(const struct app *app, const char *class_name)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (resource_is(resource, FORM_ACTORS) &&
            streq(tako_json_text(resource, "/spec/className"), class_name))
            return name;
    return NULL;
}

static int check_class(const struct expansion *expansion, const json_t *exported,
                       const struct data_kind *kind, const char *binding, const char *class_name)
{
    const struct config *config = expansion->config;
    AUTO_FREE char *origin = xasprintf("/%s/%s", kind->key, binding);
    bool is_actor = streq(kind->form, FORM_ACTORS);
    const char *holder = is_actor ? namespace_of(expansion->app, class_name) : NULL;

    if (holder)
        return config_fault(config, origin,
                            "the Actors of %s are stored in %s, so its binding must keep its name",
                            class_name, holder);
    if (json_has_text(json_object_get(exported, kind->key), class_name))
        return 0;
    return config_fault(config, origin, "%s must export a class %s with the %s",
                        json_get_text(config->root, "main"), class_name,
                        is_actor
                            ? "methods fetch, alarm, socketMessage, socketClose and socketError"
                            : "method run");
}

int check_new_classes(const struct expansion *expansion, const char *version)
{
    const struct app *app = expansion->app;
    const char *uid = json_get_text(json_object_get(app->resources, version), "uid"), *binding;
    json_t *given;

    if (!uid)
        return error_set(&app->session->error, "%s was deleted meanwhile; deploy again", version);

    AUTO_FREE char *path = xasprintf("/resources/%s/classes", uid);
    json_auto_t *exported = extension_ask(app->session, "GET", path, NULL);

    if (!exported)
        return -1;
    for (const struct data_kind *kind = data_kinds; kind->key; kind++)
        json_object_foreach(json_object_get(expansion->config->root, kind->key), binding, given)
            if (is_new_class(app, kind, binding) &&
                check_class(expansion, exported, kind, binding, json_string_value(given)) < 0)
                return -1;
    return 0;
}

/* Dooms it, and the Versions that bind it. */
static void doom_class(struct app *app, struct plan *plan, const json_t *made)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (resource == made || resource_refers_to(resource, made))
            app_doom(app, plan, resource, STAGE_PREPARE);
}

int withdraw_classes(struct app *app, const struct plan *failed)
{
    AUTO_PLAN plan;

    app_plan(&plan, app);
    plan.is_quiet = true;
    for (EACH_STEP(step, failed->steps)) {
        const json_t *made = json_object_get(app->resources, step->name);

        if (made && step->verb == VERB_CREATE && step->outcome == OUTCOME_SUCCEEDED &&
            json_pointer_get(made, "/spec/className"))
            doom_class(app, &plan, made);
    }
    if (plan.manifest.count == 0)
        return 0;
    return plan_from_manifest(&plan) < 0 || plan_run(&plan) < 0 ? -1 : app_survey(app);
}
