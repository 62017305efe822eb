/* Resources as manifests. */
#include "cli/catalog.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "cli/references.h"

struct export
{
    struct session *session;
    json_t *descriptors;
    json_t *known; /* Resources by UID; null for one that cannot be read */
    const char *space;
};

static const json_t *resource_with_uid(struct export *export, const char *uid)
{
    AUTO_RESOURCE resource = NULL;

    if (!json_object_get(export->known, uid)) {
        tako_resource_get(&resource, export->session->client, uid, NULL);
        json_object_set(export->known, uid, resource ? resource->json : json_null());
    }
    return json_object_get(export->known, uid);
}

/* A target that is unreadable or in another Space keeps its UID, which a manifest may also use. */
static int refer_by_name(json_t *reference, const char *uid, void *payload)
{
    struct export *export = payload;
    const json_t *target = resource_with_uid(export, uid);

    if (!member_is(target, "space", export->space))
        return 0;
    json_object_clear(reference);
    return json_object_set(reference, "resourceName", json_object_get(target, "name"));
}

static json_t *manifest_of(struct export *export, const json_t *resource)
{
    const char *form = tako_json_text(resource, "/form");
    const char *label = form_label(export->session, form);
    AUTO_FREE char *expanded = form_expand(label);
    json_t *spec = json_deep_copy(json_object_get(resource, "spec"));

    export->space = json_get_text(resource, "space");
    references_each(json_object_get(export->descriptors, form), spec, "resourceUid", refer_by_name,
                    export);
    return json_pack("{ss ss ss* ss* so}", "form", expanded && streq(expanded, form) ? label : form,
                     "name", json_get_text(resource, "name"), "space",
                     space_filter(export->session) ? NULL : export->space, "offering",
                     tako_json_text(resource, "/offering/id"), "spec", spec);
}

static json_t *chosen_resources(struct session *session)
{
    if (!session->arg_count)
        return resources_fetch(session);

    json_auto_t *resources = json_array();
    for (char **name = session->args; *name; name++) {
        AUTO_RESOURCE resource = resource_lookup(session, *name);

        if (!resource)
            return NULL;
        json_array_append(resources, resource->json);
    }
    return TAKE(resources);
}

static int run_export(struct session *session)
{
    json_auto_t *resources = session_connect(session) < 0 ? NULL : chosen_resources(session);
    json_auto_t *descriptors = NULL, *known = json_object(), *manifests = json_array();
    json_t *item;
    size_t i;

    if (!resources || descriptors_fetch(&descriptors, session) < 0)
        return -1;

    struct export export = {.session = session, .descriptors = descriptors, .known = known};

    json_array_foreach(resources, i, item)
        json_object_set(known, json_get_text(item, "uid"), item);
    json_array_foreach(resources, i, item)
        if (!member_is(item, "phase", "deleting"))
            json_array_append_new(manifests, manifest_of(&export, item));
    if (session->format == FORMAT_JSON) {
        print_data(FORMAT_JSON, manifests);
        return 0;
    }
    json_array_foreach(manifests, i, item) {
        if (i > 0)
            say(STYLE_PLAIN, "---");
        print_data(FORMAT_YAML, item);
    }
    return 0;
}

const struct command command_export = {
    .name = "export",
    .arguments = "[NAME...]",
    .summary = "Print Resources as a manifest",
    .description =
        "References come out by name, and the Space is left out but for --all-spaces, so "
        "that the manifest can be applied elsewhere. No Host gives private inputs back: "
        "add them yourself. Resources that are being deleted are left out.",
    .flags = FLAGS({"form", 0, "FORM", "only those of this Form", false}, FLAG_ALL_SPACES),
    .examples =
        EXAMPLES({"The whole Space", "tako export > space.yaml"},
                 {"Copy two Resources", "tako export entry greeting | tako apply -s test -f -"}),
    .run = run_export,
};
