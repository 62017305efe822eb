/*
 * Which target serves a Form. A package keeps its target for good, and the Host claims the Form
 * from then on, so a built-in target is refused for a Form that promises what it does not do.
 */
#include "api/v1/lane.h"

/* Version 0.1.0 of each, in the group edge.forms.takoform.com. A target has its kind's name. */
static const char *const released[] = {
    /* SQLiteDatabase */
    "sha256:c72eeb66ef96c4679b5c724fa1219d71c89bb7eeb9e543d73d868ec41bddddfe",
    /* SQLiteMigrationApplication */
    "sha256:f3b42ede7bad664e494a04ea6f0fd167082988688fe96f4ec1fbb80db13a8e01",
    /* SQLiteMigrationSet */
    "sha256:05a4aa2ebd8fbf659f05ae378288d9c9657cc7478e1437f013732199bfcce7b9",
    /* StaticAssetBundle */
    "sha256:83142a3f824cf1fa2793fb73f4c32203ae07fb70db789d056aebe4c0ebe9334f",
    /* WorkerBundle */
    "sha256:cb21984a579ae2706bddada8b44a22c0f8390994550c10d7c65df82edfa1141b",
};

/* edge.sql 1.0.0, which SQLiteDatabase provides. No other built-in target has an Interface. */
#define SQL_INTERFACE "sha256:cebd1121b1e3a5cbcb7b61ec78ad9c79ce05cda90fbc5fdb7b4edd3d59562f8f"

#define NAME_FORMAT "%s/%s/%s"
#define NAME_PARTS(ref)                                                                            \
    json_get_text(ref, "apiVersion"), json_get_text(ref, "kind"),                                  \
        json_get_text(ref, "definitionVersion")

const char *v1_package_name(struct task *task, const json_t *ref)
{
    return pool_printf(&task->pool, NAME_FORMAT, NAME_PARTS(ref));
}

static char *driver_key(const json_t *ref)
{
    return xasprintf(V1_TARGET NAME_FORMAT "/%s", NAME_PARTS(ref),
                     json_get_text(ref, "schemaDigest"));
}

/* The lane has checked a spec against the Definition before the engine sees it. */
json_t *v1_driver_descriptor(const json_t *entry, struct error *error)
{
    const json_t *ref = json_object_get(entry, "formRef");

    if (shape_check("v1DriverEntry", entry, error) < 0)
        return NULL;

    AUTO_FREE char *key = driver_key(ref);
    return json_pack("{ss ss sb}", "url", key, "kind", json_get_text(ref, "kind"), "schema", true);
}

/* A field of one schema that the other lacks, or NULL. */
static const char *extra_field(const json_t *schema, const json_t *other)
{
    const char *name;
    json_t *field;

    json_object_foreach(json_object_get(schema, "properties"), name, field)
        if (!json_object_get(json_object_get(other, "properties"), name))
            return name;
    return NULL;
}

static int check_fields(struct task *task, const json_t *definition, const char *url)
{
    const struct descriptor *target = form_descriptor(task->engine, url);
    const json_t *taken = json_object_get(target->document, "schema");
    const json_t *given = json_object_get(definition, "desiredSchema");
    const char *extra = extra_field(given, taken), *missing = extra_field(taken, given);
    const char *output = extra_field(json_object_get(definition, "outputSchema"), NULL);

    if (extra || missing)
        return refuse(&task->problem, INVALID_REQUEST,
                      "the target %s %s field %.200s, and this Form's spec %s", target->kind,
                      extra ? "has no" : "needs the", extra ?: missing,
                      extra ? "does" : "lacks it");
    if (output)
        return refuse(&task->problem, INVALID_REQUEST,
                      "the target %s has no output %.200s, and this Form does", target->kind,
                      output);
    return 0;
}

static int check_interfaces(struct task *task, const json_t *definition, const char *url)
{
    json_t *interface;
    size_t i;

    json_array_foreach(json_object_get(definition, "providedInterfaces"), i, interface)
        if (!streq(url, V1_DATABASE) || !member_is(interface, "name", "edge.sql") ||
            !member_is(interface, "version", "1.0.0") ||
            !member_is(interface, "schemaDigest", SQL_INTERFACE))
            return refuse(&task->problem, INVALID_REQUEST,
                          "the target %s does not provide this Form's Interface %s %s",
                          after_prefix(url, V1_TARGET), json_get_text(interface, "name"),
                          json_get_text(interface, "version"));
    return 0;
}

static const char *target_at(struct task *task, const char *key)
{
    const struct form *target = form_by_url(task->engine, key);

    return target ? target->url : NULL;
}

static const char *built_in(struct task *task, const char *kind)
{
    const char *url = target_at(task, pool_printf(&task->pool, V1_TARGET "%s", kind));

    if (!url)
        refuse(&task->problem, UNSUPPORTED_FORM, "there is no built-in target %s", kind);
    return url;
}

static const char *stand_in(struct task *task, const json_t *definition, const char *kind)
{
    if (v1_is_takoforms(definition)) {
        refuse(&task->problem, INVALID_REQUEST,
               "%.500s is Takoform's, and the target %s does not have its behaviour; a target is "
               "chosen only for a Form of your own",
               v1_package_name(task, definition), kind);
        return NULL;
    }

    const char *url = built_in(task, kind);
    if (!url || check_fields(task, definition, url) < 0 ||
        check_interfaces(task, definition, url) < 0)
        return NULL;
    return url;
}

const char *v1_target_for(struct task *task, const json_t *ref, const json_t *definition,
                          const char *chosen)
{
    if (str_index(member_str(ref, "schemaDigest"), released, COUNT(released)) >= 0 &&
        (!chosen || member_is(ref, "kind", chosen)))
        return built_in(task, json_get_text(ref, "kind"));
    if (chosen)
        return stand_in(task, definition, chosen);

    AUTO_FREE char *key = driver_key(ref);
    const char *url = target_at(task, key);
    if (!url)
        refuse(&task->problem, UNSUPPORTED_FORM,
               "%.500s with this schemaDigest is not built in, and no driver describes it",
               v1_package_name(task, ref));
    return url;
}
