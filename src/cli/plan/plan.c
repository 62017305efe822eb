#include "cli/plan/plan.h"

#include "cli/catalog.h"
#include "cli/output.h"
#include "cli/recovery.h"

void steps_add(struct steps *steps, struct step *step)
{
    steps->at = array_grow(steps->at, steps->count, sizeof(struct step *));
    steps->at[steps->count++] = step;
}

void steps_free(struct steps *steps)
{
    free(steps->at);
    *steps = (struct steps){0};
}

static struct step *step_in(const struct plan *plan, const json_t *indexes, const char *key)
{
    const json_t *index = json_object_get(indexes, key);

    return index ? plan->steps.at[json_integer_value(index)] : NULL;
}

struct step *plan_step_named(const struct plan *plan, const char *space, const char *name)
{
    return step_in(plan, plan->by_key, resource_key(space, name).text);
}

struct step *plan_step_with_uid(const struct plan *plan, const char *uid)
{
    return step_in(plan, plan->by_uid, uid);
}

struct step *plan_step(struct plan *plan, const char *space, const char *name)
{
    struct step *step = plan_step_named(plan, space, name);

    if (step)
        return step;
    step = xmalloc(sizeof *step);
    *step = (struct step){.plan = plan,
                          .index = plan->steps.count,
                          .space = session_keep(plan->session, space),
                          .name = session_keep(plan->session, name)};
    json_object_set_new_nocheck(plan->by_key, resource_key(space, name).text,
                                json_integer((json_int_t)step->index));
    steps_add(&plan->steps, step);
    return step;
}

void step_set_uid(struct step *step, const char *uid)
{
    step->uid = session_keep(step->plan->session, uid);
    json_object_set_new_nocheck(step->plan->by_uid, uid, json_integer((json_int_t)step->index));
}

const char *step_label(const struct step *step)
{
    struct session *session = step->plan->session;

    if (streq(step->space, session->space))
        return step->name;
    return session_keep(session, resource_key(step->space, step->name).text);
}

const char *step_kind(const struct step *step)
{
    const struct form *form = step->form;

    return form->descriptor ? form->descriptor->kind : form_label(step->plan->session, form->url);
}

/* NULL with the session's error set. */
static struct form *plan_form(struct plan *plan, const char *url)
{
    json_auto_t *descriptors = NULL;

    if (descriptors_fetch(&descriptors, plan->session) < 0)
        return NULL;
    return known_form(&plan->forms, descriptors, url);
}

static int add_documents(struct plan *plan)
{
    for (size_t i = 0; i < plan->manifest.count; i++) {
        const struct document *document = &plan->manifest.documents[i];
        struct step *step = plan_step(plan, document->space, document->name);

        step->document = document;
        step->is_doomed = plan->destroys || document->is_doomed;
        step->rotates = document->sources && flag_given(plan->session, "rotate-secrets");
        if (!(step->form = plan_form(plan, document->form)))
            return -1;
    }
    for (size_t i = 0; i < plan->manifest.count; i++)
        if (!plan->steps.at[i]->is_doomed)
            step_collect_links(plan->steps.at[i]);
    return 0;
}

static int mark_rotations(struct plan *plan)
{
    struct session *session = plan->session;
    json_t *given;
    size_t i;

    json_array_foreach(flag_values(session, "rotate"), i, given) {
        const char *name = json_string_value(given);
        struct step *step = strchr(name, '/') ? step_in(plan, plan->by_key, name)
                                              : plan_step_named(plan, session->space, name);

        if (!step || !step->document || !step->document->sources)
            return error_set(&session->error,
                             "--rotate %s: the manifest has no such Resource with privateInputs",
                             name);
        step->rotates = true;
    }
    return 0;
}

static bool is_in_manifest(const tako_intent *intent, void *payload)
{
    const struct plan *plan = payload;
    const tako_change *change = &intent->change;

    return change->space && change->name &&
           json_object_get(plan->manifest.indexes, resource_key(change->space, change->name).text);
}

/* A refusal or a failure needs no word here: the plan is made from whatever it left. */
static void on_recovered(const tako_intent *intent, const tako_operation *operation,
                         const tako_error *error, void *payload)
{
    struct plan *plan = payload;

    if (operation)
        plan->recovered++;
    else if (error->code != TAKO_EREFUSED)
        intent_report(intent, error->message);
}

static int catch_up(struct plan *plan)
{
    struct session *session = plan->session;
    struct recovery recovery = {.is_mine = is_in_manifest, .done = on_recovered, .payload = plan};

    if (plan->known || (!plan->will_run && !plan->prunes))
        return 0;
    if ((plan->will_run ? session_recover(session, &recovery) : session_journal(session)) < 0)
        return -1;
    if (plan->recovered)
        note(STYLE_DIM, "Took over %zu change%s from an interrupted run.", plan->recovered,
             plan->recovered == 1 ? "" : "s");
    return record_add_journal(&plan->record, plan->will_run);
}

static int add_dropped(struct plan *plan)
{
    struct session *session = plan->session;
    const char *key;
    json_t *uid;

    if (!plan->record.exists) {
        error_set(&session->error,
                  "--prune needs a record of what this manifest created, and there is none for "
                  "it in the Space %s of %s",
                  session->space, tako_client_origin(session->client));
        return hint(session,
                    plan->manifest.id
                        ? "an apply without --prune starts one; `tako delete` removes "
                          "Resources that are not in it"
                        : "a manifest from a pipe has one only if each run gives --id NAME");
    }
    json_object_foreach(json_object_get(plan->record.content, "created"), key, uid) {
        if (json_object_get(plan->manifest.indexes, key))
            continue;

        AUTO_FREE char *space = xstrndup(key, strcspn(key, "/"));

        plan_step(plan, space, key + strlen(space) + 1)->recorded_uid =
            session_keep(session, json_string_value(uid));
    }
    return 0;
}

/* Another Resource may have taken the name since, and that one is not ours. */
static int doom_dropped(struct plan *plan)
{
    json_auto_t *moved = NULL;

    for (EACH_STEP(step, plan->steps)) {
        if (step->document || !step->current)
            continue;
        if (!(step->form = plan_form(plan, step->current->form)))
            return -1;
        if (!step->recorded_uid || !streq(step->recorded_uid, step->current->uid))
            continue;
        if (!moved && !(moved = record_adopted_by_others(&plan->record)))
            return -1;

        struct resource_key key = resource_key(step->space, step->name);
        step->is_doomed = !json_object_get(moved, key.text);
        if (!step->is_doomed) {
            note(STYLE_DIM, "%s stays: another manifest has it now.", step_label(step));
            record_set(&plan->record, "created", key.text, NULL);
        }
    }
    return 0;
}

int plan_from_manifest(struct plan *plan)
{
    plan->by_key = json_object();
    plan->by_uid = json_object();
    plan->offerings = json_object();
    if (record_load(&plan->record, &plan->manifest) < 0 || add_documents(plan) < 0 ||
        mark_rotations(plan) < 0 || catch_up(plan) < 0 || (plan->prunes && add_dropped(plan) < 0) ||
        plan_find(plan) < 0 || doom_dropped(plan) < 0)
        return -1;
    plan_order(plan);
    if (plan_decide(plan) < 0 || plan_preview(plan) < 0)
        return -1;
    return manifest_verdict(&plan->manifest);
}

int plan_make(struct plan *plan)
{
    struct session *session = plan->session;

    plan->prunes = flag_given(session, "prune");
    if (session_connect(session) < 0 || manifest_read(&plan->manifest, session) < 0)
        return -1;
    if (plan->prunes && plan->manifest.count == 0) {
        error_set(&session->error, "the manifest is empty, so --prune would delete everything");
        return hint(session, "if that is the aim, run `tako destroy` on the manifest as it was");
    }
    if (plan->manifest.count == 0)
        note(STYLE_YELLOW, "The manifest is empty.");
    if (!plan->destroys)
        manifest_read_artifacts(&plan->manifest);
    return manifest_verdict(&plan->manifest) < 0 ? -1 : plan_from_manifest(plan);
}

static void step_free(struct step *step)
{
    for (struct link *link; (link = SLIST_FIRST(&step->links)); free(link))
        SLIST_REMOVE_HEAD(&step->links, next);
    tako_resource_free(step->current);
    json_decref(step->inputs);
    steps_free(&step->needs);
    free(step);
}

void plan_free(struct plan *plan)
{
    for (EACH_STEP(step, plan->steps))
        step_free(step);
    forms_free(&plan->forms);
    steps_free(&plan->steps);
    steps_free(&plan->order);
    json_decref(plan->by_key);
    json_decref(plan->by_uid);
    json_decref(plan->offerings);
    record_free(&plan->record);
    manifest_free(&plan->manifest);
}
