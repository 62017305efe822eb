/* Commands that change one Resource at a time, or wait for a change. */
#include "cli/catalog.h"
#include "cli/edit.h"
#include "cli/input.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "cli/private.h"
#include "cli/references.h"
#include "cli/spec.h"

#include <inttypes.h>
#include <unistd.h>

#define FLAGS_CHANGE                                                                               \
    {"dry-run", 0, NULL, "only ask the Host whether it would accept this", false},                 \
        {"no-wait", 0, NULL, "return once the Host has accepted it", false}, FLAG_TIMEOUT
#define FLAG_GENERATION                                                                            \
    {                                                                                              \
        "if-generation", 0, "NUMBER", "refuse unless the Resource is at this generation", false    \
    }

static int run_create(struct session *session)
{
    json_auto_t *spec = spec_from_flags(session, NULL), *offering = NULL;
    AUTO_RESOURCE existing = NULL;
    AUTO_EDIT edit = {0};
    const char *form;

    if (!spec || edit_begin(&edit, session, session->args[1]) < 0 ||
        !(form = form_resolve(session, session->args[0])) ||
        references_resolve(session, spec, form, session->space) < 0)
        return -1;

    tako_change change = {TAKO_INIT,         .action = TAKO_CREATE,
                          .form = form,      .space = session->space,
                          .name = edit.name, .spec = spec};

    if (json_object_get(edit.earlier, edit.name) &&
        tako_resource_find(&existing, session->client, change.space, edit.name, NULL) == 0 &&
        edit_is_repeat(&edit, existing, &change)) {
        note(STYLE_DIM, "An earlier run already asked for this.");
        return edit_follow(&edit, existing->last_operation);
    }
    if (offering_choose(&offering, session, form, change.space, flag_value(session, "offering")) <
        0)
        return -1;
    change.offering_id = json_get_text(offering, "id");
    change.offering_revision = json_get_text(offering, "revision");
    return edit_send(&edit, &change);
}

const struct command command_create = {
    .name = "create",
    .arguments = "FORM NAME",
    .summary = "Create a Resource, and wait until it is made",
    .description = "A FORM is an exact URL, Kind@version for an Edge Form, or a kind from `tako "
                   "forms`. In the spec, a reference may be {resourceName: NAME}. Where Offerings "
                   "are on, one is chosen for you only if it is the only one and has no terms.\n\n"
                   "If this is interrupted, run it again: it goes on with the same change.",
    .flags = FLAGS(FLAGS_SPEC, FLAGS_PRIVATE,
                   {"offering", 0, "OFFERING", "the id of an Offering", false}, FLAGS_CHANGE),
    .examples = EXAMPLES({"Field by field",
                          "tako create KeyValueEntry entry --set key=greeting --set value=welcome"},
                         {"With a reference, and a secret from the environment",
                          "tako create RenderedGreeting greeting --set source.resourceName=entry "
                          "--set signed:=true --private-env signingKey=SIGNING_KEY"}),
    .run = run_create,
};

/* An update or delete of `resource`, fenced by the generation that was read or asked for. */
static int change_of(tako_change *out, struct session *session, tako_action action,
                     const tako_resource *resource)
{
    *out = (tako_change){TAKO_INIT,
                         .action = action,
                         .form = resource->form,
                         .space = resource->space,
                         .name = resource->name,
                         .uid = resource->uid,
                         .generation = resource->generation};
    return flag_count(&out->generation, session, "if-generation");
}

static int run_update(struct session *session)
{
    AUTO_RESOURCE resource = NULL;
    json_auto_t *spec = NULL;
    AUTO_EDIT edit = {0};
    tako_change change;

    if (edit_begin(&edit, session, session->args[0]) < 0 ||
        !(resource = resource_lookup(session, edit.name)) ||
        change_of(&change, session, TAKO_UPDATE, resource) < 0 ||
        !(spec = spec_from_flags(session, resource->spec)) ||
        references_resolve(session, spec, resource->form, resource->space) < 0)
        return -1;
    change.spec = spec;
    edit.name = resource->name;

    /* Private inputs cannot be compared, so giving them always makes a change. */
    bool may_skip = !edit.private_inputs && !flag_given(session, "force");
    if (may_skip && edit_is_repeat(&edit, resource, &change))
        return edit_follow(&edit, resource->last_operation);
    if (may_skip && resource->phase == TAKO_PHASE_IDLE && json_same(spec, resource->spec) &&
        change.generation == resource->generation) {
        report(session, resource->json, "%s is unchanged.", resource->name);
        return 0;
    }
    return edit_await_earlier(&edit, resource) < 0 ? -1 : edit_send(&edit, &change);
}

const struct command command_update = {
    .name = "update",
    .arguments = "NAME",
    .summary = "Change a Resource's spec, or repair a Resource in error",
    .description = "--set and --unset start from the present spec; --spec and --spec-file replace "
                   "it. If someone else changes the Resource meanwhile, the Host refuses this "
                   "update. One that would change nothing is not sent.",
    .flags = FLAGS(FLAGS_SPEC, FLAGS_PRIVATE,
                   {"force", 0, NULL, "send it even if the spec is the same", false},
                   FLAG_GENERATION, FLAG_UID, FLAGS_CHANGE),
    .examples = EXAMPLES({"One field", "tako update entry --set value=hello"},
                         {"Try again after a failure", "tako update greeting"}),
    .run = run_update,
};

static int delete_one(struct edit *edit, json_t *found)
{
    struct session *session = edit->session;
    AUTO_RESOURCE resource = NULL;
    tako_change change;

    if (tako_resource_from_json(&resource, found, &session->api) < 0)
        return api_failed(session);
    edit->name = json_get_text(found, "name");
    if (resource->phase == TAKO_PHASE_DELETING && !flag_given(session, "dry-run"))
        return edit_follow(edit, resource->last_operation);
    if (change_of(&change, session, TAKO_DELETE, resource) < 0 ||
        edit_await_earlier(edit, resource) < 0)
        return -1;
    return edit_send(edit, &change);
}

/* Adds the Resource to `doomed`, unless it is gone and that is fine. */
static int find_doomed(struct edit *edit, const char *name, json_t *doomed)
{
    struct session *session = edit->session;
    const json_t *earlier = json_object_get(edit->earlier, name);
    AUTO_RESOURCE resource = resource_lookup(session, name);

    if (resource)
        return json_object_set(doomed, resource->uid, resource->json);
    if (session->api.code != TAKO_ENOTFOUND ||
        !(flag_given(session, "ignore-missing") ||
          json_integer_value(json_object_get(earlier, "action")) == TAKO_DELETE))
        return -1;
    *session->hint.message = '\0';
    note(STYLE_DIM, "%s is already gone.", name);
    return 0;
}

static int run_delete(struct session *session)
{
    json_auto_t *doomed = json_object();
    AUTO_EDIT edit = {0};
    AUTO_BUF names = {0};
    const char *uid;
    json_t *found;

    if (edit_begin(&edit, session, NULL) < 0)
        return -1;
    for (char **name = session->args; *name; name++)
        if (find_doomed(&edit, *name, doomed) < 0)
            return -1;
    json_object_foreach(doomed, uid, found)
        buf_printf(&names, "%s%s/%s", names.len ? ", " : "", json_get_text(found, "space"),
                   json_get_text(found, "name"));
    if (names.len && isatty(STDIN_FILENO) && !flag_given(session, "dry-run") &&
        confirm(session, "Delete %s on %s?", names.ptr, tako_client_origin(session->client)) < 0)
        return -1;
    json_object_foreach(doomed, uid, found) {
        if (session->format == FORMAT_YAML)
            say(STYLE_PLAIN, "---");

        int result = delete_one(&edit, found);
        if (result != 0)
            return result;
    }
    return 0;
}

const struct command command_delete = {
    .name = "delete",
    .arguments = "NAME...",
    .summary = "Delete Resources, in the order given",
    .description = "At a terminal it asks first. If any name is unknown, nothing is deleted. With "
                   "-o json it prints each Operation.",
    .flags = FLAGS({"ignore-missing", 0, NULL, "a Resource that is not there is no error", false},
                   FLAG_GENERATION, FLAG_UID, FLAGS_CHANGE),
    .examples = EXAMPLES({"First the one that refers to the other", "tako delete greeting entry"}),
    .run = run_delete,
};

static int run_wait(struct session *session)
{
    AUTO_RESOURCE resource = NULL;
    AUTO_EDIT edit = {0};

    if (edit_begin(&edit, session, session->args[0]) < 0)
        return -1;
    if (flag_given(session, "operation"))
        return edit_follow(&edit, edit.name);
    if (!(resource = resource_lookup(session, edit.name)))
        return -1;
    edit.name = resource->name;
    /* The Host may have dropped the Operation of a Resource that has long been idle. */
    if (resource->phase != TAKO_PHASE_IDLE)
        return edit_follow(&edit, resource->last_operation);
    report(session, resource->json, "%s is idle (generation %" PRId64 ").", resource->name,
           resource->generation);
    return 0;
}

const struct command command_wait = {
    .name = "wait",
    .arguments = "NAME",
    .summary = "Wait for a Resource's last change to end",
    .description = "The exit status is 0 if it succeeded, 1 if it failed, and 3 if it is still "
                   "under way. If the Operation waits for its private inputs, give all of the "
                   "original ones, and they are sent again.",
    .flags = FLAGS(FLAGS_PRIVATE, FLAG_TIMEOUT, FLAG_UID,
                   {"operation", 0, NULL, "NAME is an Operation's id", false}),
    .examples = EXAMPLES({"After --no-wait", "tako wait greeting --timeout 5m"},
                         {"Replenish a secret", "tako wait vault --private-env password=PASSWORD"}),
    .run = run_wait,
};
