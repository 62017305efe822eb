/*
 * The Host makes an Actor's or a Workflow's Resource only if the serving code has its class, and a
 * Version can bind only what exists. A bridge lets the new code wait for its bindings: it is the
 * serving Version again, under a main module that adds a stand-in for each new class.
 */
#include "cli/app/app.h"
#include "cli/catalog.h"
#include "client/artifact.h"

#include <inttypes.h>

/* An event that reaches one, after a rollback, does not begin, and so is kept. */
static const struct {
    const char *key, *methods;
} stand_ins[] = {
    {"actors", "  start() { throw new Error(\"this Version is older than the Actor's class\"); }\n"
               "  fetch() {} alarm() {} socketMessage() {} socketClose() {} socketError() {}\n"},
    {"workflows", "  static [Symbol.for(\"tako.standIn\")] = true; run() {}\n"},
};

json_t *version_classes(const struct app *app, const json_t *version)
{
    AUTO_FREE char *path = xasprintf("/resources/%s/classes", json_get_text(version, "uid"));

    return extension_ask(app->session, "GET", path, NULL);
}

static const json_t *bundle_of(const struct app *app, const json_t *version)
{
    return app_referent(app, json_pointer_get(version, "/spec/bundle"));
}

bool version_is_bridge(const struct app *app, const json_t *version)
{
    const char *name = json_get_text(bundle_of(app, version), "name");

    return name && after_prefix(name, app_part_name(app, "bridge-"));
}

/* The methods that each class lacks, by its name. One class may be of both kinds. */
static json_t *methods_lacking(const json_t *lacking)
{
    json_t *classes = json_object();
    const json_t *given;
    size_t i;

    for (size_t kind = 0; kind < COUNT(stand_ins); kind++) {
        json_array_foreach(json_object_get(lacking, stand_ins[kind].key), i, given) {
            const char *name = json_string_value(given);

            json_object_set_new(
                classes, name,
                json_pack("s+", json_get_text(classes, name) ?: "", stand_ins[kind].methods));
        }
    }
    return classes;
}

static void write_main(struct buf *out, const char *entrypoint, const json_t *lacking)
{
    json_auto_t *classes = methods_lacking(lacking);
    AUTO_FREE char *path = xasprintf("./%s", entrypoint ?: "");
    AUTO_BUF literal = {0};
    const char *name;
    json_t *methods;

    json_write_string(&literal, str_of(path));
    if (entrypoint)
        buf_printf(out, "import * as code from %s;\nexport * from %s;\n", literal.ptr, literal.ptr);
    else
        buf_puts(out, "const code = { default: {} };\n");
    buf_puts(out, "export default code.default;\n"
                  "const base = (old) => old?.prototype ? old : class {};\n");
    json_object_foreach(classes, name, methods)
        buf_printf(out, "class _%s extends base(code.%s) {\n%s}\nexport { _%s as %s };\n", name,
                   name, json_string_value(methods), name, name);
}

static const char *want_bundle(struct app *app, struct plan *plan, const json_t *version,
                               const json_t *lacking)
{
    const json_t *old = json_object_get(bundle_of(app, version), "observed");
    AUTO_FREE char *entrypoint = xasprintf("tako-bridge-v%" PRId64 ".js", version_number(version));
    AUTO_BUF source = {0};

    write_main(&source, json_get_text(old, "entrypoint"), lacking);

    struct document document = artifact_document(
        app, FORM_CODE, "bridge",
        artifact_around(json_object_get(old, "files"), entrypoint, buf_str(&source)));

    app_want(app, plan, document);
    return document.name;
}

int bridge_check(const struct app *app, json_t *version)
{
    int same = has_same_secrets(app->session, version);

    if (same)
        return same < 0 ? -1 : 0;
    error_set(&app->session->error,
              "a copy of %s must serve while a class is added, and its secrets have changed or are "
              "not set",
              json_get_text(version, "name"));
    return hint(app->session,
                "add the class with those secrets, and change them in another deploy");
}

int bridge_serve(struct app *app, json_t *version, const json_t *lacking)
{
    AUTO_PLAN plan;

    app_plan(&plan, app);

    json_t *spec = json_deep_copy(json_object_get(version, "spec"));
    struct share all = {version_next_name(app), spec, ALL_TRAFFIC};

    json_object_set_new(spec, "bundle",
                        app_reference(app, want_bundle(app, &plan, version, lacking)));
    app_want(
        app, &plan,
        (struct document){
            .form = FORM_VERSION, .name = all.name, .spec = spec, .sources = secret_sources(spec)});
    traffic_plan(app, &plan, &all, 1);
    return plan_from_manifest(&plan) < 0 ? -1 : traffic_run(app, &plan);
}
