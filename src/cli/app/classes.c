/* The Actors and Workflows that a deploy adds, and those whose classes it must keep. */
#include "wire/classes.h"
#include "cli/app/expand.h"

static const char *class_of(const json_t *resource)
{
    const char *form = json_get_text(resource, "form");

    return after_prefix(form, EDGE_FORMS) ? tako_json_text(resource, "/spec/className") : NULL;
}

bool app_has_class(const struct app *app)
{
    const json_t *resource;
    size_t i;

    json_array_foreach(app->dependents, i, resource)
        if (class_of(resource))
            return true;
    return false;
}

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

int check_class_name(const struct expansion *expansion, const struct data_kind *kind,
                     const char *binding)
{
    const struct app *app = expansion->app;
    const char *name = app_data_name(app, binding);
    const json_t *present = json_object_get(app->resources, name);
    AUTO_FREE char *origin = xasprintf("/%s/%s", kind->key, binding);
    const char *wanted = tako_json_text(expansion->config->root, origin);

    if (!resource_is(present, kind->form) || resource_is_in(present, "deleting") ||
        streq(class_of(present), wanted))
        return 0;
    config_fault(
        expansion->config, origin,
        "the data in %s belongs to the class %s, and cannot move to %s; nothing was changed", name,
        class_of(present), wanted);
    return hint(app->session,
                "to keep it, leave `%s: %s` here and write `export { %s as %s }`. To start empty, "
                "give %s a binding of another name, and export both classes until `tako undeploy "
                "%s --unused` has deleted the old data",
                binding, class_of(present), wanted, class_of(present), wanted, app->name);
}

/* A class has one ActorNamespace at most. Returns its name, or NULL. */
static const char *namespace_of(const struct app *app, const char *class_name)
{
    const json_t *resource;
    size_t i;

    json_array_foreach(app->dependents, i, resource)
        if (resource_is(resource, FORM_ACTORS) && streq(class_of(resource), class_name))
            return json_get_text(resource, "name");
    return NULL;
}

static int check_class(const struct expansion *expansion, const json_t *exported,
                       const struct data_kind *kind, const char *binding, const char *class_name)
{
    const struct app *app = expansion->app;
    const struct config *config = expansion->config;
    AUTO_FREE char *origin = xasprintf("/%s/%s", kind->key, binding);
    bool is_actor = streq(kind->form, FORM_ACTORS);
    const char *holder = is_actor ? namespace_of(app, class_name) : NULL;

    if (holder && is_new_class(app, kind, binding))
        return config_fault(config, origin,
                            "the Actors of %s are stored in %s, so its binding must keep its name",
                            class_name, holder);

    AUTO_FREE char *fault = class_fault(exported, is_actor, class_name);

    if (!fault)
        return 0;
    config_fault(config, origin, "%s %s", json_get_text(config->root, "main"), fault);
    if (is_new_class(app, kind, binding) ||
        json_object_get(json_object_get(exported, "methods"), class_name))
        return -1;
    return hint(
        app->session,
        "the data in %s belongs to that name, so a renamed class needs `export { NEW as %s }`",
        app_data_name(app, binding), class_name);
}

const json_t *dependent_lacking_class(const struct app *app, const json_t *exported)
{
    const json_t *resource;
    size_t i;

    json_array_foreach(app->dependents, i, resource) {
        const char *class_name = class_of(resource);
        AUTO_FREE char *fault =
            class_name ? class_fault(exported, resource_is(resource, FORM_ACTORS), class_name)
                       : NULL;

        if (fault)
            return resource;
    }
    return NULL;
}

/* Those in tako.yaml have been checked. */
static int check_unbound_classes(const struct app *app, const json_t *exported)
{
    const json_t *needer = dependent_lacking_class(app, exported);
    const char *name = json_get_text(needer, "name");

    if (!needer)
        return 0;
    if (!json_object_get(app->resources, name))
        return error_set(&app->session->error, "%s needs the class %s until it is deleted", name,
                         class_of(needer));
    error_set(&app->session->error,
              "%s has left " CONFIG_FILE ", but its data needs the class %s until it is deleted",
              name, class_of(needer));
    return hint(
        app->session,
        "deploy with the class still exported; `tako undeploy %s --unused` then "
        "deletes the data, and the class may go. A new binding starts empty: to rename only "
        "the class, keep its old line and write `export { NEW as %s }`",
        app->name, class_of(needer));
}

/* In the shape of version_classes(). */
static json_t *new_classes_lacking(const struct expansion *expansion, const json_t *exported)
{
    json_t *lacking = json_object(), *given;
    const char *binding;

    for (const struct data_kind *kind = data_kinds; kind->key; kind++) {
        json_auto_t *names = json_array();

        json_object_foreach(json_object_get(expansion->config->root, kind->key), binding, given)
            if (is_new_class(expansion->app, kind, binding) &&
                !json_has_text(json_object_get(exported, kind->key), json_string_value(given)))
                json_array_append(names, given);
        if (json_array_size(names))
            json_object_set(lacking, kind->key, names);
    }
    return lacking;
}

static int check_classes(const struct expansion *expansion, const json_t *exported)
{
    const char *binding;
    json_t *given;

    for (const struct data_kind *kind = data_kinds; kind->key; kind++)
        json_object_foreach(json_object_get(expansion->config->root, kind->key), binding, given)
            if (kind->is_class &&
                check_class(expansion, exported, kind, binding, json_string_value(given)) < 0)
                return -1;
    return check_unbound_classes(expansion->app, exported);
}

/* A fault ends the deploy as a failed run does, so that its Version is pruned. */
static int judge_version(const struct expansion *expansion, const char *name)
{
    const struct app *app = expansion->app;
    const json_t *version = json_object_get(app->resources, name);

    if (!version)
        return error_set(&app->session->error, "%s was deleted meanwhile; deploy again", name);

    json_auto_t *exported = version_classes(app, version);

    if (!exported)
        return -1;
    if (check_classes(expansion, exported) == 0)
        return 0;
    session_report(app->session);
    return EXIT_FAILURE;
}

int try_classes(struct expansion expansion)
{
    struct share probe = {0};
    AUTO_PLAN plan;

    app_plan(&plan, expansion.app);
    expansion.plan = &plan;
    expansion.is_probe = true;
    if (expand_version(&probe, &expansion) < 0 || plan_from_manifest(&plan) < 0)
        return -1;
    return traffic_run(expansion.app, &plan) ?: judge_version(&expansion, probe.name);
}

int introduce_classes(const struct expansion *expansion)
{
    struct app *app = expansion->app;
    json_t *stable = version_stable(app, NULL);
    json_auto_t *exported = version_classes(app, stable);

    if (!exported)
        return -1;

    json_auto_t *lacking = new_classes_lacking(expansion, exported);

    if (json_object_size(lacking) && bridge_check(app, stable) < 0)
        return -1;

    int status = try_classes(*expansion);

    if (status == 0 && version_weight(app, stable) < ALL_TRAFFIC)
        status = traffic_give_all(app, stable);
    /* Below the bridge, they would look as if they had served before it. */
    if (status == 0)
        status = prune_versions_above(app, version_number(stable));
    return status == 0 && json_object_size(lacking) ? bridge_serve(app, stable, lacking) : status;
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
            class_of(made) && !data_is_served(app, made))
            doom_class(app, &plan, made);
    }
    return app_tidy(app, &plan);
}
