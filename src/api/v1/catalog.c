/* Discovery, the installed Forms, and support profiles. */
#include "api/v1/lane.h"

#define SUPPORT "support.takoform.com/v1"

static int discover(struct exchange *exchange)
{
    /* clang-format off */
    return exchange_answer(exchange, json_pack(
        "{s[s] s{sb sb sb sb sb sb sb} s{ss+}}",
        "api_versions", V1_API_NAME,
        "features", "service_forms", true, "exact_form_ref", true, "optimistic_concurrency", true,
                    "idempotent_lifecycle", true, "operations", true, "artifact_upload", true,
                    "support_profiles", true,
        "endpoints", "api", exchange->api->origin, V1_ROOT));
    /* clang-format on */
}

static json_t *operations_of(const struct v1_form *form)
{
    json_t *offered = json_array(), *operation;
    size_t i;

    json_array_foreach(v1_form_member(form, "lifecycleCapabilities"), i, operation)
        if (v1_form_offers(form, json_string_value(operation)))
            json_array_append(offered, operation);
    return offered;
}

static bool passes_filters(const struct exchange *exchange, const json_t *ref)
{
    const char *key;
    json_t *value;

    json_object_foreach((json_t *)ref, key, value) {
        const char *wanted = query_get(exchange, streq(key, "apiVersion") ? "group" : key);

        if (wanted && !streq(wanted, json_string_value(value)))
            return false;
    }
    return true;
}

/* Of the names of the packages that can pass those filters. */
static const char *prefix_of(struct exchange *exchange)
{
    const char *group = query_get(exchange, "group"), *kind = query_get(exchange, "kind");

    if (group && kind)
        return pool_printf(&exchange->task.pool, "%s/%s/", group, kind);
    return group ? pool_printf(&exchange->task.pool, "%s/", group) : "";
}

static int list_forms(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *space = query_get(exchange, "space");
    bool available = !space || (caller_permissions(task->caller, space) &&
                                store_space_load(task->txn, space) >= 0);

    if (v1_check_request(exchange, json_object()) < 0)
        return -1;

    json_t *forms = json_array();
    for (const struct v1_form *form = v1_forms(task->txn, prefix_of(exchange), ALL_FORMS);
         form->ref; form++) {
        bool served = form_by_url(task->engine, form->package.target);

        if (passes_filters(exchange, form->ref))
            json_array_append_new(
                forms, json_pack("{so sb sb sb sb sb so}", "identity", v1_form_identity(form),
                                 "definitionKnown", true, "installed",
                                 served || task->engine->absent_drivers > 0, "executable", served,
                                 "activated", !form->package.revoked, "availableToPrincipal",
                                 available, "operations", operations_of(form)));
    }
    return exchange_answer(exchange, json_pack("{so}", "forms", forms));
}

static int get_definition(struct exchange *exchange)
{
    const char *name, *digest;
    struct v1_form form;

    if (v1_form_in_request(exchange, &name, &digest) < 0 ||
        v1_form_find(&exchange->task, name, digest, &form) < 0)
        return -1;

    const json_t *document = form.definition->document;
    return exchange_answer(exchange,
                           json_pack("{so sO sO* sO}", "identity", v1_form_identity(&form),
                                     "displayName", json_object_get(document, "title"),
                                     "description", json_object_get(document, "description"),
                                     "desiredSchema", json_object_get(document, "desiredSchema")));
}

static json_t *profile_of(const struct v1_form *form)
{
    return json_pack("{ss ss sO so so*}", "apiVersion", SUPPORT, "kind", "FormSupport", "formRef",
                     form->ref, "operations", operations_of(form), "limits",
                     v1_manifest_limits(form->package.target));
}

static int list_profiles(struct exchange *exchange)
{
    json_t *profiles = json_array();

    for (const struct v1_form *form = v1_forms(exchange->task.txn, "", ALL_FORMS); form->ref;
         form++)
        json_array_append_new(profiles, profile_of(form));
    return exchange_answer(exchange, json_pack("{so}", "profiles", profiles));
}

static int get_profile(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *const *path = exchange->segments;
    struct v1_form form;

    if (v1_check_request(exchange, json_pack("{ss ss ss}", "group", path[0], "kind", path[1],
                                             "definitionVersion", path[2])) < 0 ||
        v1_form_find(task, pool_printf(&task->pool, "%s/%s/%s", path[0], path[1], path[2]), NULL,
                     &form) < 0)
        return -1;
    return exchange_answer(exchange, profile_of(&form));
}

static int get_interface(struct exchange *exchange)
{
    json_t *ref;
    size_t i;

    for (const struct v1_form *form = v1_forms(exchange->task.txn, "", ALL_FORMS); form->ref;
         form++)
        json_array_foreach(v1_form_member(form, "providedInterfaces"), i, ref)
            if (member_is(ref, "name", exchange->segments[0]) &&
                member_is(ref, "version", exchange->segments[1]))
                return exchange_answer(exchange,
                                       json_pack("{ss ss sO}", "apiVersion", SUPPORT, "kind",
                                                 "InterfaceSupport", "interfaceRef", ref));
    return refuse(&exchange->task.problem, NOT_FOUND, "no installed Form provides this Interface");
}

static int get_binding(struct exchange *exchange)
{
    return refuse(&exchange->task.problem, NOT_FOUND,
                  "this Host supports no Binding in Host API v1");
}

static int get_service(struct exchange *exchange)
{
    const char *protocol = exchange->segments[0];

    if (v1_check_request(exchange, json_pack("{ss}", "protocol", protocol)) < 0)
        return -1;
    return exchange_answer(exchange, json_pack("{ss ss s{ss ss} sb}", "apiVersion", SUPPORT, "kind",
                                               "StandardServiceSupport", "serviceRef", "apiVersion",
                                               "standards.takoform.com/v1", "protocol", protocol,
                                               "satisfiable", false));
}

const struct route v1_catalog_routes[] = {
    {"GET", V1_DISCOVERY_PATH, V1_WIRE, .read = discover},
    {"GET", V1_ROOT "/forms", V1_WIRE | LONG_READ,
     .parameters = {"group", "kind", "definitionVersion", "schemaDigest", "space"},
     .read = list_forms},
    {"GET", V1_ROOT "/form-definitions/*/*", V1_WIRE | LONG_READ, EXACT_QUERY,
     .read = get_definition},
    {"GET", V1_ROOT "/support/forms", V1_WIRE | LONG_READ, .read = list_profiles},
    {"GET", V1_ROOT "/support/forms/*/*/*", V1_WIRE | LONG_READ, .read = get_profile},
    {"GET", V1_ROOT "/support/interfaces/*/*", V1_WIRE | LONG_READ, .read = get_interface},
    {"GET", V1_ROOT "/support/bindings/*/*", V1_WIRE, .read = get_binding},
    {"GET", V1_ROOT "/support/standard-services/*", V1_WIRE, .read = get_service},
    {0},
};
