/* What each step needs, and all that can be said against it without asking the Host to try. */
#include "cli/catalog.h"
#include "cli/output.h"
#include "cli/plan/plan.h"
#include "cli/private.h"
#include "cli/suggestion.h"
#include "client/intent.h"

char *step_digest(const struct step *step, int64_t generation)
{
    json_auto_t *sent = json_pack("[sIO]", step->uid, (json_int_t)generation, step->document->spec);

    return digest_of(sent);
}

static bool has_wanted_spec(const struct step *step)
{
    if (spec_same(step->form, step->current->spec, step->document->spec))
        return true;

    const char *sent =
        record_get(&step->plan->record, "sent", resource_key(step->space, step->name).text);
    AUTO_FREE char *digest = sent ? step_digest(step, step->current->generation) : NULL;

    return sent && streq(sent, digest);
}

enum verb step_verb(const struct step *step)
{
    const tako_resource *current = step->current;

    if (step->is_doomed)
        return current ? VERB_DELETE : VERB_NONE;
    if (!step->document)
        return VERB_NONE;
    if (!current || current->phase == TAKO_PHASE_DELETING)
        return VERB_CREATE;
    if (current->phase == TAKO_PHASE_ERROR)
        return VERB_REPAIR;
    if (step->rotates || !has_wanted_spec(step))
        return VERB_UPDATE;
    return current->phase == TAKO_PHASE_IDLE ? VERB_NONE : VERB_WAIT;
}

/* A Resource that was never made has no secrets to keep, so sending them rotates nothing. */
bool step_sends_inputs(const struct step *step, enum verb verb)
{
    if (!verb_sends_spec(verb) || !step->document->sources)
        return false;
    return verb == VERB_CREATE || step->rotates ||
           (verb == VERB_REPAIR && step->current->observed_generation == 0);
}

tako_change step_change(const struct step *step, enum verb verb)
{
    tako_change change = {TAKO_INIT, .form = step->form->url, .space = step->space,
                          .name = step->name};

    if (verb == VERB_CREATE) {
        change.offering_id = json_get_text(step->offering, "id");
        change.offering_revision = json_get_text(step->offering, "revision");
    } else {
        change.action = verb == VERB_DELETE ? TAKO_DELETE : TAKO_UPDATE;
        change.uid = step->current->uid;
        change.generation = step->current->generation;
    }
    if (verb != VERB_DELETE)
        change.spec = step->document->spec;
    if (step_sends_inputs(step, verb))
        change.private_inputs = step->inputs;
    return change;
}

/* The command is there to be copied, so it must not reach a namesake in another Space or Host. */
static int refuse_replacement(struct step *step, const char *pointer, const char *why)
{
    const struct session *session = step->plan->session;
    AUTO_BUF command = {0};

    /* What is in the way may be another app, or stored data. */
    if (step->document->origin)
        return step_fault(step, pointer, "%s. Choose another name here", why);
    buf_printf(&command, "tako delete %s", step->name);
    if (flag_given(session, "space") || !streq(step->space, session->space))
        buf_printf(&command, " -s %s", step->space);
    if (flag_given(session, "context"))
        buf_printf(&command, " --context %s", flag_value(session, "context"));
    return step_fault(
        step, pointer,
        "%s. To replace the Resource, give it another name, or run `%s` and apply again", why,
        command.ptr);
}

/* Whether the Resource that has the name is the one that the document means. */
static int check_identity(struct step *step)
{
    const struct document *document = step->document;
    const tako_resource *current = step->current;
    struct error why;

    if (!current || current->phase == TAKO_PHASE_DELETING)
        return 0;
    if (current->phase == TAKO_PHASE_UNKNOWN)
        return step_fault(step, "", "its phase on the Host is not one that this version knows");
    if (!streq(current->form, document->form)) {
        error_set(&why, "the Resource of this name is a %s, and a Form never changes",
                  current->form);
        return step->is_doomed ? step_fault(step, "/form",
                                            "%s, so it is not this document's to "
                                            "destroy",
                                            why.message)
                               : refuse_replacement(step, "/form", why.message);
    }
    if (step->is_doomed || !document->offering || !current->offering_id ||
        streq(document->offering, current->offering_id))
        return 0;
    error_set(&why, "the Resource has the Offering %s, which never changes", current->offering_id);
    return refuse_replacement(step, "/offering", why.message);
}

static int check_spec(struct step *step)
{
    const struct descriptor *descriptor = step->form->descriptor;
    const json_t *spec = step->document->spec;
    struct violation violation;
    struct error pointer, why;

    if (!schema_validate(descriptor->schema, spec, &violation)) {
        error_set(&pointer, "/spec%s", violation.pointer);
        return step_fault(step, pointer.message, "%s %s", pointer.message, violation.message);
    }

    const char *field = step->verb == VERB_CREATE
                            ? NULL
                            : descriptor_changed_immutable(descriptor, step->current->spec, spec);
    if (!field)
        return 0;
    error_set(&pointer, "/spec%s", field);
    error_set(&why, "%s is immutable, and differs from the Resource's", pointer.message);
    return refuse_replacement(step, pointer.message, why.message);
}

static int check_input_names(struct step *step)
{
    const struct descriptor *descriptor = step->form->descriptor;
    json_auto_t *inputs = descriptor_inputs(descriptor, step->document->spec);
    json_t *sources = step->document->sources, *value;
    const char *name;

    json_object_foreach(sources, name, value) {
        AUTO_BUF pointer = {0};

        if (json_object_get(inputs, name))
            continue;
        buf_puts(&pointer, "/privateInputs");
        json_pointer_add(&pointer, str_of(name));
        return step_fault(step, pointer.ptr, "%s is not a private input of %s", name,
                          descriptor->kind);
    }
    json_object_foreach(inputs, name, value)
        if (step->verb == VERB_CREATE && descriptor_input_is(descriptor, name, "required") &&
            !json_object_get(sources, name))
            return step_fault(step, "/privateInputs", "the private input %s is required", name);
    return 0;
}

/* They are also read for an Operation that may come to wait for them, but are then optional. */
static int read_inputs(struct step *step)
{
    bool needed = step_sends_inputs(step, step->verb);
    struct error cause;

    if (!step->document->sources || !(needed || resource_is_busy(step->current)))
        return 0;
    if (needed && !step->form->support.private_inputs)
        return step_fault(step, "/privateInputs", "this Host takes no private inputs for %s",
                          step_kind(step));
    step->inputs = private_inputs_read(step->document->sources, &cause);
    if (!step->inputs)
        step->unread = session_keep(step->plan->session, cause.message);
    if (step->inputs || !needed)
        return 0;
    if (step->plan->will_run)
        return step_fault(step, "/privateInputs", "%s", cause.message);
    note(STYLE_YELLOW, "%s: %s; an apply needs it.", step_label(step), cause.message);
    return 0;
}

static int check_size(struct step *step)
{
    int64_t limit = step->plan->session->client->discovery.max_request_bytes;
    tako_change change = step_change(step, step->verb);
    json_auto_t *body = intent_body(&change, change.private_inputs);
    AUTO_BUF text = {.secret = true};

    json_write(&text, body);
    if ((int64_t)text.len <= limit)
        return 0;
    return step_fault(step, "/spec", "its request has %zu bytes, and this Host takes %lld",
                      text.len, (long long)limit);
}

/* Chooses once for each Space, Form and wish. What stands in the way is kept as a string. */
static int choose_offering(struct step *step)
{
    struct session *session = step->plan->session;
    const char *wanted = step->document->offering;
    AUTO_FREE char *key = xasprintf("%s %s %s", step->space, step->form->url, wanted ? wanted : "");
    json_t *choice = json_object_get(step->plan->offerings, key);

    if (!choice) {
        session->api.code = TAKO_OK;
        if (offering_choose(&choice, session, step->form->url, step->space, wanted) < 0) {
            const char *why = session->error.message;

            if (session->api.code != TAKO_OK)
                return -1;
            choice = json_stringn(why, utf8_valid_length(str_of(why)));
        }
        json_object_set_new(step->plan->offerings, key, choice = choice ? choice : json_null());
    }
    if (json_is_string(choice))
        step_fault(step, "/offering", "offering: %s", json_string_value(choice));
    else if (json_is_object(choice))
        step->offering = choice;
    return 0;
}

static void refuse_form(struct step *step)
{
    struct session *session = step->plan->session;

    hint(session, "`tako forms` lists those that it does");
    hint_nearest(session, step->form->url, session->descriptors, "");
    step_fault(step, "/form", "this Host does not support %s; %s", step->form->url,
               session->hint.message);
}

/* A fault is reported and counted. Only a Host that cannot be asked gives -1. */
static int check_change(struct step *step)
{
    const struct form *form = step->form;
    struct session *session = step->plan->session;

    if (form_ask_support(step->form, session->client, &session->api) < 0)
        return api_failed(session);
    if (!form->support.supported)
        refuse_form(step);
    if (step->is_faulty ||
        (form->descriptor && (check_spec(step) < 0 || check_input_names(step) < 0)) ||
        read_inputs(step) < 0)
        return 0;
    if (step->verb == VERB_CREATE && choose_offering(step) < 0)
        return -1;
    check_size(step);
    return 0;
}

static void weigh_needs(struct step *step)
{
    for (EACH_STEP(need, step->needs)) {
        /* Outside the manifest, an unfinished change matters only to one that builds on it. */
        if (!need->document && verb_sends_spec(step->verb) && resource_is_busy(need->current))
            need->verb = VERB_WAIT;
        step->is_unsettled |=
            need->is_unsettled || need->unsettles || resource_is_busy(need->current);
    }
    /* A plain update of a Resource that refers to nothing does not decide a referrer's fate. */
    step->unsettles =
        step->verb != VERB_NONE && (step->verb != VERB_UPDATE || resource_is_busy(step->current) ||
                                    spec_has_references(step, step->current->spec));
}

int plan_decide(struct plan *plan)
{
    for (EACH_STEP(step, plan->order)) {
        step->verb = step_verb(step);
        weigh_needs(step);
        if (!step->document || step->is_faulty || check_identity(step) < 0)
            continue;
        if (!verb_sends_spec(step->verb))
            read_inputs(step);
        else if (check_change(step) < 0)
            return -1;
    }
    return 0;
}
