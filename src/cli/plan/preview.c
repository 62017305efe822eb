/*
 * Asking the Host about each change before any is made, which finds what no descriptor says: a
 * missing grant, or a rule across fields. A preview judges the Host as it is, not as it will be
 * halfway through the run, so only what the run cannot cure is held against a document.
 */
#include "cli/output.h"
#include "cli/plan/plan.h"

/* An unsettled step's references may be waiting for their targets. */
static bool blames_other_field(struct step *step, const char *message)
{
    const char *field = after_prefix(message, "/spec/");

    if (refusal_spares_references(step->form->descriptor, step->document->spec, message))
        return true;
    if (field)
        return false;
    step->plan->unchecked += !step->is_unchecked;
    step->is_unchecked = true;
    return false;
}

static bool is_lasting(struct step *step, const char *code, const char *message)
{
    static const char *const lasting[] = {"invalid_spec", "unsupported_form", "capability_required",
                                          "offering_changed", "forbidden"};

    if (step->is_unsettled && streq(code, "invalid_spec"))
        return blames_other_field(step, message);
    return str_index(str_of(code), lasting, COUNT(lasting)) >= 0;
}

static void refuse(struct step *step, const char *message)
{
    AUTO_FREE char *pointer = xstrndup(message, *message == '/' ? strcspn(message, " :") : 0);

    step_fault(step, pointer, "the Host would refuse it: %s", message);
}

/* A token that only reads is enough for a plan. */
static void forbid(struct step *step, const char *message)
{
    if (step->plan->will_run)
        refuse(step, message);
    else if (step->plan->forbidden++ == 0)
        note(STYLE_YELLOW, "%s: an apply with this token would be refused: %s", step_label(step),
             message);
}

static void on_preview(json_t *preview, const tako_error *error, void *payload)
{
    struct step *step = payload;
    json_t *item;
    size_t i;

    progress("Checking %s", step->name);
    if (error && streq(error->problem, "forbidden"))
        forbid(step, error->message);
    else if (error && error->code == TAKO_EREFUSED)
        step->plan->unchecked += !step->form->descriptor;
    else if (error)
        step->plan->session->api = *error;
    json_array_foreach(json_object_get(preview, "errors"), i, item) {
        const char *code = json_get_text(item, "code"), *message = json_get_text(item, "message");

        if (code && message && is_lasting(step, code, message))
            refuse(step, message);
        else if (code && streq(code, "dependency_conflict"))
            step->conflict = session_keep(step->plan->session, message);
    }
}

static bool can_preview(const struct step *step)
{
    return step->plan->session->client->discovery.previews && !resource_is_busy(step->current) &&
           (step->form->is_described || !step->is_unsettled) &&
           (step->inputs || !step_sends_inputs(step, step->verb));
}

int plan_preview(struct plan *plan)
{
    struct session *session = plan->session;

    session->api.code = TAKO_OK;
    for (EACH_STEP(step, plan->order)) {
        if (!verb_sends_spec(step->verb) || step->is_faulty)
            continue;

        tako_change change = step_change(step, step->verb);

        if (!can_preview(step))
            plan->unchecked += !step->form->descriptor;
        else if (tako_change_preview_start(session->client, &change, on_preview, step,
                                           &session->api) < 0)
            break;
    }
    tako_client_run(session->client);
    return session->api.code == TAKO_OK ? 0 : api_failed(session);
}
