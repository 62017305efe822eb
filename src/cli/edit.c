#include "cli/edit.h"

#include "cli/lookup.h"
#include "cli/output.h"
#include "cli/private.h"
#include "cli/recovery.h"

#include <inttypes.h>

void edit_free(struct edit *edit)
{
    json_decref(edit->sources);
    json_decref(edit->private_inputs);
    json_decref(edit->earlier);
}

static void show_progress(const tako_operation *operation, void *payload)
{
    struct edit *edit = payload;

    note_if_stuck(&edit->said_stuck, edit->name, operation);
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

int edit_begin(struct edit *edit, struct session *session, const char *name)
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

bool edit_is_repeat(const struct edit *edit, const tako_resource *resource,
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
        report(session, result, "Accepted; `tako wait --operation %s` follows it.", operation->id);
    return 0;
}

int edit_follow(struct edit *edit, const char *id)
{
    struct session *session = edit->session;
    AUTO_OPERATION operation = NULL;

    if (tako_operation_wait(&operation, session->client, id, edit->private_inputs, &edit->watch,
                            &session->api) == 0)
        return show_outcome(edit, operation);
    api_failed(session);
    /* The journal does not hold what was only being watched. */
    if (session->api.code == TAKO_EPENDING)
        hint(session, "it goes on at the Host, and `tako wait --operation %s` follows it", id);
    return -1;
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
    AUTO_BUF names = {0};

    referrers_put(&names, session->client, uid);
    return hint(session, "first delete or change what refers to it%s%s", names.len ? ":" : "",
                buf_str(&names).ptr);
}

int edit_send(struct edit *edit, tako_change *change)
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
             flag_given(session, "set") && strstr(session->api.message, "string")
                 ? "; --set FIELD:=JSON sets one that is no string"
                 : "");
    return -1;
}

int edit_await_earlier(struct edit *edit, const tako_resource *resource)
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
