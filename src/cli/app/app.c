#include "cli/app/app.h"

#include "base/file.h"
#include "cli/app/config.h"
#include "cli/catalog.h"

#include <ctype.h>
#include <sys/param.h>

const struct data_kind data_kinds[] = {
    {"kv", EDGE("EdgeKVNamespace/0.2.0"), "kvBindings", false},
    {"sqlite", EDGE("SQLiteDatabase/0.2.0"), "sqliteBindings", false},
    {"buckets", EDGE("ObjectBucket/0.2.0"), "bucketBindings", false},
    {"queues", FORM_QUEUE, "queueProducerBindings", false},
    {"actors", FORM_ACTORS, "actorBindings", true},
    {"workflows", EDGE("DurableWorkflow/0.3.0"), "workflowBindings", true},
    {0},
};

bool is_app_name(struct str text)
{
    return is_name(text) && text.len <= APP_NAME_MAX && text.ptr[text.len - 1] != '-' &&
           strspn(text.ptr, "abcdefghijklmnopqrstuvwxyz0123456789-") == text.len;
}

bool resource_is(const json_t *resource, const char *form)
{
    return member_is(resource, "form", form);
}

bool resource_is_in(const json_t *resource, const char *phase)
{
    return member_is(resource, "phase", phase);
}

bool resource_is_data(const json_t *resource)
{
    for (const struct data_kind *kind = data_kinds; kind->key; kind++)
        if (resource_is(resource, kind->form))
            return true;
    return false;
}

bool resource_refers_to(const json_t *resource, const json_t *target)
{
    json_auto_t *reference = json_pack("{sO}", "resourceUid", json_object_get(target, "uid"));

    return json_holds(json_object_get(resource, "spec"), reference);
}

static bool belongs_to(const struct app *app, const tako_resource *resource)
{
    const char *rest = after_prefix(resource->name, app->name);

    if (!rest)
        return false;
    if (*rest == '-')
        return rest[1] && !rest[1 + strspn(rest + 1, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
               resource_is_data(resource->json);
    if (*rest == '.')
        return after_prefix(resource->form, EDGE_FORMS) && !resource_is_data(resource->json) &&
               !streq(resource->form, FORM_WORKER);
    return !*rest && streq(resource->form, FORM_WORKER);
}

static int add_resource(json_t *item, void *payload)
{
    struct app *app = payload;
    AUTO_RESOURCE resource = NULL;

    if (tako_resource_from_json(&resource, item, &app->session->api) < 0)
        return TAKO_EPROTOCOL;
    json_object_set(app->neighbours, resource->name, item);
    if (belongs_to(app, resource))
        json_object_set(app->resources, resource->name, item);
    return 0;
}

int app_survey(struct app *app)
{
    struct session *session = app->session;

    if (session_connect(session) < 0)
        return -1;

    const char *query[] = {"space", session->space, "prefix", app->name, NULL};
    tako_call call = {TAKO_INIT, .extension = true, .path = "/resources", .query = query};

    if (!app->resources) {
        app->resources = json_object();
        app->neighbours = json_object();
        app->created = json_object();
        app->kept = json_array();
    }
    /* A plan may still borrow from the survey before. */
    json_array_append_new(app->kept, json_copy(app->neighbours));
    json_object_clear(app->resources);
    json_object_clear(app->neighbours);
    if (tako_call_list(session->client, &call, add_resource, app, &session->api) < 0)
        return extension_failed(session);
    app->last_number = MAX(app->last_number, version_number(version_below(app, INT64_MAX)));
    return 0;
}

json_t *app_referrers(const struct app *app, const char *uid)
{
    AUTO_FREE char *path = xasprintf("/resources/%s/referrers", uid);

    return extension_list(app->session, path, NULL);
}

int app_find_dependents(struct app *app)
{
    const char *worker = json_get_text(json_object_get(app->resources, app->name), "uid");

    return worker && !(app->dependents = app_referrers(app, worker)) ? -1 : 0;
}

static int refuse_absent(const struct app *app)
{
    struct session *session = app->session;

    if (space_check(session, session->space) < 0)
        return -1;
    error_set(&session->error, "there is no app %s in the Space %s", app->name, session->space);
    return hint(session,
                "`tako list --form ModuleWorker` shows the apps, and `tako deploy` makes one");
}

int app_open(struct app *app, struct session *session)
{
    const char *given = session->arg_count ? session->args[0] : ".";
    AUTO_FREE char *file = path_from(given, CONFIG_FILE);
    AUTO_CONFIG config = {0};

    *app = (struct app){.session = session, .name = given};
    if (is_app_name(str_of(given))) {
        if (app_survey(app) < 0)
            return -1;
        if (json_object_size(app->resources))
            return 0;
        if (!path_exists(file))
            return refuse_absent(app);
    }
    if (config_read(&config, session, given) < 0)
        return -1;
    app->name = config.name;
    if (app_survey(app) < 0)
        return -1;
    return json_object_size(app->resources) ? 0 : refuse_absent(app);
}

void app_free(struct app *app)
{
    json_decref(app->resources);
    json_decref(app->neighbours);
    json_decref(app->dependents);
    json_decref(app->created);
    json_decref(app->kept);
}

char *lower_case(char *text)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

const char *app_part_name(const struct app *app, const char *format, ...)
{
    va_list args;

    va_start(args, format);

    AUTO_FREE char *part = xvasprintf(format, args);
    AUTO_FREE char *name = xasprintf("%s.%s", app->name, part);

    va_end(args);
    return session_keep(app->session, lower_case(name));
}

const char *app_data_name(const struct app *app, const char *binding)
{
    AUTO_FREE char *name = xasprintf("%s-%s", app->name, binding);

    return session_keep(app->session, lower_case(name));
}

json_t *app_part(const struct app *app, const char *part)
{
    return json_object_get(app->resources, app_part_name(app, "%s", part));
}

json_t *app_reference(const struct app *app, const char *name)
{
    const json_t *resource = json_object_get(app->resources, name);

    if (!resource || resource_is_in(resource, "deleting"))
        return json_pack("{ss}", "resourceName", name);
    return json_pack("{sO}", "resourceUid", json_object_get(resource, "uid"));
}

json_t *app_referent(const struct app *app, const json_t *reference)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (json_same(json_object_get(resource, "uid"), json_object_get(reference, "resourceUid")))
            return resource;
    return NULL;
}
