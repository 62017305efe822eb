/* Commands that change one Resource at a time, or wait for a change. */
#include "cli/catalog.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "cli/private.h"
#include "cli/recovery.h"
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

struct edit {
    struct session *session;
    tako_watch watch;
    json_t *sources, *private_inputs;
    json_t *earlier; /* by name, {"id", "action", "form", "spec"} of changes by earlier runs */
    const char *name;
};

static void edit_free(struct edit *edit)
{
    json_decref(edit->sources);
    json_decref(edit->private_inputs);
    json_decref(edit->earlier);
}

#define AUTO_EDIT CLEANUP(edit_free) struct edit

static void show_progress(const tako_operation *operation, void *payload)
{
    const struct edit *edit = payload;

    progress("%s: %s%s%s", edit->name, tako_json_text(operation->json, "/status"),
             operation->error_message ? ": " : "",
             operation->error_message ? operation->error_message : "");
}

static bool names_intent(const tako_intent *intent, void *payload)
{
    const struct session *session = ((const struct edit *)payload)->session;
    const tako_change *change = &intent->change;

    if (!change->name || !str_equal(str_of(change->space), str_of(session->space)))
        return false;
    for (char **name = session->args; *name; name++)
        if (streq(*name, change->name))
            return true;
    return false;
}

static void remember_intent(const tako_intent *intent, const tako_operation *operation,
                            const tako_error *error, void *payload)
{
    const tako_change *change = &intent->change;
    struct edit *edit = payload;

    if (error)
        intent_report(intent, error->message);
    if (operation && operation->status != TAKO_FAILED)
        json_object_set_new(edit->earlier, change->name,
                            json_pack("{ss si ss* sO*}", "id", operation->id, "action",
                                      change->action, "form", change->form, "spec", change->spec));
}

/* Reads the flags that all of these share, and finishes what earlier runs began. */
static int edit_begin(struct edit *edit, struct session *session, const char *name)
{
    *edit = (struct edit){
        .session = session,
        .watch = {TAKO_INIT, .no_wait = flag_given(session, "no-wait"), .progress = show_progress,
                  .payload = edit},
        .earlier = json_object(),
        .name = name,
    };
    if (flag_duration(&edit->watch.timeout_ms, session, "timeout") < 0 ||
        private_sources_from_flags(&edit->sources, session) < 0 ||
        (edit->sources &&
         !(edit->private_inputs = private_inputs_read(edit->sources, &session->error))))
        return -1;
    if (flag_given(session, "dry-run"))
        return session_connect(session);
    return session_recover(
        session,
        &(struct recovery){.is_mine = names_intent, .done = remember_intent, .payload = edit});
}

/* The change by an earlier run that is the Resource's latest, or NULL. */
static const json_t *earlier_change(const struct edit *edit, const tako_resource *resource)
{
    const json_t *earlier = json_object_get(edit->earlier, resource->name);

    return earlier && streq(json_get_text(earlier, "id"), resource->last_operation) ? earlier
                                                                                    : NULL;
}

static bool is_repeat(const struct edit *edit, const tako_resource *resource,
                      const tako_change *change)
{
    const json_t *earlier = earlier_change(edit, resource);

    return earlier && json_integer_value(json_object_get(earlier, "action")) == change->action &&
           streq(resource->form, change->form) &&
           json_same(json_object_get(earlier, "spec"), change->spec);
}

static int show_outcome(struct edit *edit, const tako_operation *operation)
{
    static const char *const done[] = {"Created", "Updated", "Deleted"};
    struct session *session = edit->session;
    AUTO_RESOURCE resource = NULL;

    if (session->format != FORMAT_TABLE && operation->action != TAKO_DELETE &&
        !flag_given(session, "operation") &&
        tako_resource_get(&resource, session->client, operation->resource_uid, NULL) < 0)
        note(STYLE_DIM, "The Resource cannot be read, so this is its Operation.");

    const json_t *result = resource ? resource->json : operation->json;
    if (operation->status == TAKO_SUCCEEDED)
        report(session, result, "%s %s (generation %" PRId64 ").", done[operation->action],
               flag_given(session, "operation") ? operation->resource_uid : edit->name,
               operation->generation);
    else
        report(session, result, "Accepted as the Operation %s; `tako wait %s` follows it.",
               operation->id, edit->name);
    return 0;
}

static int follow(struct edit *edit, const char *id)
{
    struct session *session = edit->session;
    AUTO_OPERATION operation = NULL;

    if (tako_operation_wait(&operation, session->client, id, edit->private_inputs, &edit->watch,
                            &session->api) < 0)
        return api_failed(session);
    return show_outcome(edit, operation);
}

static int preview(struct session *session, const tako_change *change)
{
    json_auto_t *answer = NULL;
    json_t *error;
    size_t i;

    if (tako_change_preview(&answer, session->client, change, &session->api) < 0)
        return api_failed(session);

    bool valid = json_is_true(json_object_get(answer, "valid"));
    report(session, answer, "The Host would %s this %s of %s.", valid ? "accept" : "refuse",
           action_names[change->action], change->name);
    json_array_foreach(json_object_get(answer, "errors"), i, error)
        if (json_get_text(error, "code") && json_get_text(error, "message"))
            note_labelled(STYLE_RED, json_get_text(error, "code"), json_get_text(error, "message"));
    return valid ? 0 : EXIT_FAILURE;
}

static int hint_referrers(struct session *session, const char *uid)
{
    AUTO_FREE char *path = xasprintf("/resources/%s/referrers", uid);
    json_auto_t *page = NULL;
    AUTO_BUF names = {0};
    json_t *item;
    size_t i;

    tako_call_run(&page, session->client, &(tako_call){TAKO_INIT, .extension = true, .path = path},
                  NULL);
    json_array_foreach(json_object_get(page, "items"), i, item)
        if (json_get_text(item, "name"))
            buf_printf(&names, " %s", json_get_text(item, "name"));
    return hint(session, "first delete or change what refers to it%s%s", names.len ? ":" : "",
                buf_str(&names).ptr);
}

static int make_change(struct edit *edit, tako_change *change)
{
    struct session *session = edit->session;
    json_auto_t *note = edit->sources ? json_pack("{sO}", "privateInputs", edit->sources) : NULL;
    AUTO_OPERATION operation = NULL;

    change->private_inputs = edit->private_inputs;
    change->note = note;
    if (flag_given(session, "dry-run"))
        return preview(session, change);
    if (tako_change_run(&operation, session->client, change, &edit->watch, &session->api) == 0)
        return show_outcome(edit, operation);
    api_failed(session);
    if (change->action == TAKO_DELETE && streq(session->api.problem, "dependency_conflict"))
        return hint_referrers(session, change->uid);
    if (streq(session->api.problem, "invalid_spec"))
        hint(session, "`tako explain %s` shows the fields%s", change->form,
             flag_given(session, "set") ? "; --set FIELD:=JSON sets one that is no string" : "");
    return -1;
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
        is_repeat(&edit, existing, &change)) {
        note(STYLE_DIM, "An earlier run already asked for this.");
        return follow(&edit, existing->last_operation);
    }
    if (offering_choose(&offering, session, form, change.space, flag_value(session, "offering")) <
        0)
        return -1;
    change.offering_id = json_get_text(offering, "id");
    change.offering_revision = json_get_text(offering, "revision");
    return make_change(&edit, &change);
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

/* The Host takes one change at a time, so one by an earlier run must end first. */
static int await_earlier(struct edit *edit, const tako_resource *resource)
{
    struct session *session = edit->session;
    tako_watch watch = edit->watch;

    if (resource->phase != TAKO_PHASE_PENDING || !earlier_change(edit, resource))
        return 0;
    watch.no_wait = false;

    int code = tako_operation_wait(NULL, session->client, resource->last_operation, NULL, &watch,
                                   &session->api);
    return code < 0 && code != TAKO_EFAILED ? api_failed(session) : 0;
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
    if (may_skip && is_repeat(&edit, resource, &change))
        return follow(&edit, resource->last_operation);
    if (may_skip && resource->phase == TAKO_PHASE_IDLE && json_same(spec, resource->spec) &&
        change.generation == resource->generation) {
        report(session, resource->json, "%s is unchanged.", resource->name);
        return 0;
    }
    return await_earlier(&edit, resource) < 0 ? -1 : make_change(&edit, &change);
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
        return follow(edit, resource->last_operation);
    if (change_of(&change, session, TAKO_DELETE, resource) < 0 || await_earlier(edit, resource) < 0)
        return -1;
    return make_change(edit, &change);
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
        return follow(&edit, edit.name);
    if (!(resource = resource_lookup(session, edit.name)))
        return -1;
    edit.name = resource->name;
    /* The Host may have dropped the Operation of a Resource that has long been idle. */
    if (resource->phase != TAKO_PHASE_IDLE)
        return follow(&edit, resource->last_operation);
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
