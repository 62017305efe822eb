#include "cli/app/expand.h"

#include "base/file.h"
#include "cli/remote.h"
#include "client/artifact.h"

enum {
    LONGEST_RETENTION_SECONDS = 14 * 24 * 3600
};

void expand_want(const struct expansion *expansion, const char *origin, struct document document)
{
    document.file = &expansion->config->file;
    document.origin = session_keep(expansion->app->session, origin);
    app_want(expansion->app, expansion->plan, document);
}

/* Plans the Resource of an artifact under a name from its content, which it returns; or NULL. */
static const char *want_artifact(const struct expansion *expansion, const char *origin,
                                 const char *label, const tako_artifact_source *source)
{
    tako_artifact *artifact;
    tako_error error;

    if (tako_artifact_read(&artifact, source, &error) < 0) {
        config_fault(expansion->config, origin, "%s", error.message);
        return NULL;
    }

    struct document document = artifact_document(expansion->app, source->form, label, artifact);

    expand_want(expansion, origin, document);
    return document.name;
}

/* The strings of an array, and then NULL. */
static const char **texts_of(const json_t *array)
{
    const char **texts = xcalloc(json_array_size(array) + 1, sizeof(char *));

    for (size_t i = 0; i < json_array_size(array); i++)
        texts[i] = json_string_value(json_array_get(array, i));
    return texts;
}

static int add_code(json_t *spec, const struct expansion *expansion)
{
    AUTO_FREE const char **paths = texts_of(expansion->code->paths);
    tako_artifact_source source = {TAKO_INIT, .form = FORM_CODE,
                                   .folder = expansion->config->file.folder, .paths = paths,
                                   .entrypoint = paths[0]};

    if (!paths[0])
        return 0;

    const char *name = want_artifact(expansion, "/main", "code", &source);

    return name ? json_object_set_new(spec, "bundle", app_reference(expansion->app, name)) : -1;
}

static int add_assets(json_t *spec, const struct expansion *expansion)
{
    const struct config *config = expansion->config;
    json_auto_t *assets = json_copy(json_object_get(config->root, "assets"));

    if (!assets)
        return 0;

    json_auto_t *private = unpublished_paths(config);
    AUTO_FREE const char **excluded = texts_of(private);
    AUTO_FREE char *folder = path_from(config->file.folder, json_get_text(assets, "directory"));
    tako_artifact_source source = {TAKO_INIT, .form = FORM_ASSETS, .folder = folder,
                                   .excluded = excluded};
    const char *name = want_artifact(expansion, "/assets/directory", "assets", &source);

    if (!name)
        return -1;
    json_object_del(assets, "directory");
    json_object_set_new(assets, "bundle", app_reference(expansion->app, name));
    return json_object_set(spec, "assets", assets);
}

static bool has_path(const json_t *files, const char *path)
{
    const json_t *file;
    size_t i;

    json_array_foreach(files, i, file)
        if (member_is(file, "path", path))
            return true;
    return false;
}

/* The Host would refuse it too, but later, and in the words of its Forms. */
static int check_order(const struct config *config, const char *origin, const json_t *files,
                       const json_t *applied)
{
    const char *last = json_get_text(json_array_get(applied, json_array_size(applied) - 1), "path");
    const json_t *entry;
    size_t i;

    json_array_foreach(applied, i, entry) {
        const char *path = text_or_empty(entry, "/path");
        const char *found = json_get_text(json_array_get(files, i), "path");

        if (!has_path(files, path)) {
            config_fault(config, origin, "the migration %s has been applied, and is missing", path);
            return hint(config->session, "put it back under that name; a new file can undo it");
        }
        if (found && !has_path(applied, found)) {
            config_fault(config, origin,
                         "the new migration %s sorts before %s, which has been applied", found,
                         path);
            return hint(config->session, "renumber %s so that it comes after %s", found, last);
        }
    }
    return 0;
}

/* Whether the Set has changed a file that the database has applied; or -1. */
static int contradicts_ledger(const struct expansion *expansion, const char *origin,
                              const char *name, const char *set)
{
    const tako_artifact *artifact = plan_document_named(expansion->plan, set)->artifact;
    const json_t *database = json_object_get(expansion->app->resources, name);
    struct remote remote = {expansion->app->session, name, .uid = json_get_text(database, "uid")};
    AUTO_REPLY ledger = {0};

    if (!resource_is_in(database, "idle"))
        return 0;
    if (remote_call(&remote, "ledger", json_object(), (struct str){0}, &ledger) < 0)
        return -1;

    const json_t *applied = json_object_get(ledger.result, "entries");

    if (artifact_starts_with(artifact, applied))
        return 0;
    return check_order(expansion->config, origin, artifact->files, applied) < 0 ? -1 : 1;
}

static int want_migrations(const struct expansion *expansion, const char *binding, const char *path)
{
    struct app *app = expansion->app;
    AUTO_FREE char *origin = xasprintf("/sqlite/%s/migrations", binding);
    AUTO_FREE char *label = xasprintf("%s-migrations", binding);
    AUTO_FREE char *folder = path_from(expansion->config->file.folder, path);
    tako_artifact_source source = {TAKO_INIT, .form = FORM_MIGRATIONS, .folder = folder};
    const char *set = want_artifact(expansion, origin, label, &source);

    if (!set)
        return -1;

    const char *database = app_data_name(app, binding);
    const char *name = app_part_name(app, "%s-schema%s", binding, strrchr(set, '-'));
    bool is_applied = resource_is_in(json_object_get(app->resources, name), "idle");
    int is_misfit = is_applied ? 0 : contradicts_ledger(expansion, origin, database, set);

    if (is_misfit < 0)
        return -1;
    expand_want(
        expansion, origin,
        (struct document){.form = FORM_MIGRATE,
                          .name = name,
                          .spec = json_pack("{so so}", "database", app_reference(app, database),
                                            "migrationSet", app_reference(app, set)),
                          .stage = is_misfit ? STAGE_MISFIT : STAGE_MIGRATE});
    return 0;
}

/* Keeps the list sorted, so that the order of lines in tako.yaml is no change. Takes `item`. */
static void insert_sorted(json_t *spec, const char *field, const char *pointer, json_t *item)
{
    json_t *list = json_object_get(spec, field);
    size_t at = 0;

    if (!list)
        json_object_set_new(spec, field, list = json_array());
    while (at < json_array_size(list) && strcmp(tako_json_text(json_array_get(list, at), pointer),
                                                tako_json_text(item, pointer)) < 0)
        at++;
    json_array_insert_new(list, at, item);
}

static void add_binding(json_t *spec, const char *field, const char *binding, json_t *reference)
{
    insert_sorted(spec, field, "/name",
                  json_pack("{ss so}", "name", binding, "resource", reference));
}

static json_t *data_spec(const struct app *app, const struct data_kind *kind, json_t *given)
{
    if (kind->is_class)
        return json_pack("{so sO}", "worker", app_reference(app, app->name), "className", given);

    json_t *spec = json_is_object(given) ? json_copy(given) : json_object();

    json_object_del(spec, "migrations");
    json_object_del(spec, "consume");
    return spec;
}

/* New settings may discard what is stored, so they wait until their Version has all the traffic. */
static void want_data(const struct expansion *expansion, const char *origin,
                      struct document document)
{
    const json_t *present = json_object_get(expansion->app->resources, document.name);

    if (resource_is(present, document.form) && resource_is_in(present, "idle")) {
        document.stage = STAGE_ATTACH;
        if (expansion->is_probe || expansion->is_partial) {
            json_decref(document.spec);
            document.spec = json_deep_copy(json_object_get(present, "spec"));
        }
    }
    expand_want(expansion, origin, document);
}

static int add_data(json_t *spec, const struct expansion *expansion, const struct data_kind *kind)
{
    struct app *app = expansion->app;
    json_auto_t *bindings = config_names(expansion->config, kind->key);
    const char *binding;
    json_t *origin;

    json_object_foreach(bindings, binding, origin) {
        json_t *given = json_pointer_get(expansion->config->root, json_string_value(origin));
        const char *name = app_data_name(app, binding),
                   *migrations = json_get_text(given, "migrations");

        if (kind->is_class && check_class_name(expansion, kind, binding) < 0)
            return -1;
        if (expansion->is_probe && is_new_class(app, kind, binding))
            continue;
        want_data(expansion, json_string_value(origin),
                  (struct document){
                      .form = kind->form, .name = name, .spec = data_spec(app, kind, given)});
        add_binding(spec, kind->bindings, binding, app_reference(app, name));
        if (migrations && !expansion->is_probe &&
            want_migrations(expansion, binding, migrations) < 0)
            return -1;
    }
    return 0;
}

/* The Host discards a message that is out of retries, unless its consumer has a queue for it. */
static int want_dead_letters(const struct expansion *expansion, const char *binding)
{
    const struct config *config = expansion->config;
    AUTO_FREE char *origin = xasprintf("/queues/%s/consume", binding);
    json_auto_t *consume = config_consumer(config, binding);
    const json_t *given = json_pointer_get(config->root, origin);
    const char *dead = json_get_text(consume, "deadLetterQueue");

    if (!dead || json_object_get(json_object_get(config->root, "queues"), dead))
        return 0;
    if (json_get_text(given, "deadLetterQueue"))
        return config_fault(config, origin, "the deadLetterQueue %s is not among `queues`", dead);

    const char *name = app_data_name(expansion->app, dead);
    const struct document *bound = plan_document_named(expansion->plan, name);

    if (bound && !streq(bound->form, FORM_QUEUE))
        return config_fault(config, origin,
                            "the dead letters of %s would go to %s, which is no queue; name a "
                            "deadLetterQueue",
                            binding, name);
    if (!bound)
        want_data(
            expansion, origin,
            (struct document){.form = FORM_QUEUE,
                              .name = name,
                              .spec = json_pack("{si}", RETENTION, LONGEST_RETENTION_SECONDS)});
    return 0;
}

static int add_service(json_t *spec, const struct expansion *expansion, const char *binding,
                       const char *target)
{
    struct app *app = expansion->app;
    struct session *session = app->session;
    AUTO_FREE char *origin = xasprintf("/services/%s", binding);
    AUTO_RESOURCE worker = NULL;

    if (streq(target, app->name)) {
        add_binding(spec, "serviceBindings", binding, app_reference(app, target));
        return 0;
    }

    int code = tako_resource_find(&worker, session->client, session->space, target, &session->api);

    if (code < 0 && code != TAKO_ENOTFOUND && code != TAKO_EINVALID)
        return api_failed(session);
    if (!worker || !streq(worker->form, FORM_WORKER))
        return config_fault(expansion->config, origin,
                            "there is no app %s in the Space %s; deploy that one first", target,
                            session->space);
    add_binding(spec, "serviceBindings", binding, json_pack("{ss}", "resourceUid", worker->uid));
    return 0;
}

static void add_attachments(json_t *vars, const struct config *config)
{
    json_auto_t *record = json_object(), *crons = config_names(config, "crons");
    const char *name;
    json_t *value, *consume;

    json_object_foreach(crons, name, value)
        insert_sorted(record, "crons", "", json_string(name));
    json_object_foreach(json_object_get(config->root, "queues"), name, value)
        if ((consume = config_consumer(config, name)))
            insert_sorted(record, "consumers", "/queue", consume);
    if (json_object_size(record))
        json_object_set(vars, ATTACHMENTS_VAR, record);
}

static int fill_spec(json_t *spec, const struct expansion *expansion)
{
    const json_t *root = expansion->config->root;
    json_auto_t *vars = json_copy(json_object_get(root, "vars")) ?: json_object();
    json_auto_t *secrets = config_names(expansion->config, "secrets");
    const char *name;
    json_t *value;

    if (add_code(spec, expansion) < 0 || add_assets(spec, expansion) < 0)
        return -1;
    add_attachments(vars, expansion->config);
    if (json_object_size(vars))
        json_object_set(spec, "vars", vars);
    json_object_foreach(secrets, name, value)
        insert_sorted(spec, "requiredSensitiveVars", "", json_string(name));
    for (const struct data_kind *kind = data_kinds; kind->key; kind++)
        if (add_data(spec, expansion, kind) < 0)
            return -1;
    json_object_foreach(json_object_get(root, "queues"), name, value)
        if (want_dead_letters(expansion, name) < 0)
            return -1;
    json_object_foreach(json_object_get(root, "services"), name, value)
        if (add_service(spec, expansion, name, json_string_value(value)) < 0)
            return -1;
    return 0;
}

/* One that serves, or the newest, may do. To go back to any other would confuse a rollback. */
static int name_version(struct share *out, const struct expansion *expansion)
{
    const struct app *app = expansion->app;
    json_t *newest = version_below(app, INT64_MAX);

    for (json_t *version = newest; version; version = version_below(app, version_number(version))) {
        if ((version != newest && !version_weight(app, version)) ||
            !resource_is_in(version, "idle") ||
            !json_same(json_object_get(version, "spec"), out->spec))
            continue;

        int same = has_same_secrets(app->session, version);

        out->name = json_get_text(version, "name");
        if (same)
            return same < 0 ? -1 : 0;
    }
    bool lacks_bindings = expansion->is_probe && config_has_new_class(expansion->config, app);

    out->name = lacks_bindings ? version_probe_name(app, out->spec) : version_next_name(app);
    return 0;
}

int expand_version(struct share *out, const struct expansion *expansion)
{
    struct app *app = expansion->app;
    json_auto_t *spec = json_pack("{so sO}", "worker", app_reference(app, app->name), "handlers",
                                  expansion->code->handlers);

    expand_want(expansion, "/name",
                (struct document){.form = FORM_WORKER, .name = app->name, .spec = json_object()});
    out->spec = spec;
    if (fill_spec(spec, expansion) < 0 || name_version(out, expansion) < 0)
        return -1;
    expand_want(expansion, "",
                (struct document){.form = FORM_VERSION,
                                  .name = out->name,
                                  .spec = TAKE(spec),
                                  .sources = secret_sources(out->spec)});
    return 0;
}
