/*
 * What the Host would refuse only after a migration or the switch. A preview cannot be relied on
 * for it: that judges the Versions that serve now, and names the first obstacle alone, which the
 * plan itself may remove. So this asks who refers to what, and judges the state that the plan
 * leaves.
 */
#include "cli/app/app.h"
#include "cli/domain_proof.h"

static const char *uid_at(const json_t *spec, const char *field)
{
    return json_get_text(json_object_get(spec, field), "resourceUid");
}

/* Whether a Version with that spec has a service binding to the app. */
static bool calls_app(const struct step *deployment, const json_t *spec)
{
    return json_holds(json_object_get(spec, "serviceBindings"),
                      json_object_get(deployment->document->spec, "worker"));
}

static void check_handler(struct step *deployment, const struct share *share, const char *needer,
                          const char *form, const json_t *spec)
{
    bool calls = calls_app(deployment, spec);
    const char *handler = handler_lacking(share->spec, calls ? FORM_ENDPOINT : form);

    if (handler)
        step_fault(deployment, "", "%s needs a `%s` handler, which %s lacks; %s", needer, handler,
                   share->name,
                   calls ? "a Version with a service binding to the app does, until it is deleted"
                         : "keep the handler, or delete that Resource");
}

static void check_switch(const struct app *app, struct step *deployment, const struct share *share)
{
    const json_t *dependent;
    size_t i;

    if (!json_object_get(app->resources, share->name))
        check_handler(deployment, share, share->name, FORM_VERSION, share->spec);
    json_array_foreach(app->dependents, i, dependent)
        if (!plan_dooms(deployment->plan, dependent))
            check_handler(deployment, share, json_get_text(dependent, "name"),
                          json_get_text(dependent, "form"), json_object_get(dependent, "spec"));
}

/* A Worker has one Deployment and one Endpoint. */
static void check_only_one(const struct app *app, struct step *step)
{
    const json_t *dependent;
    size_t i;

    json_array_foreach(app->dependents, i, dependent)
        if (resource_is(dependent, step->form->url) && !plan_document_for(step->plan, dependent))
            step_fault(step, "", "%s has %s in its place; delete that one first", app->name,
                       json_get_text(dependent, "name"));
}

static int check_unreferenced(const struct app *app, struct step *step)
{
    json_auto_t *referrers = app_referrers(app, step->uid);

    if (json_array_size(referrers))
        step_fault(step, "", "it has to go, and %s refers to it; delete that one first",
                   json_get_text(json_array_get(referrers, 0), "name"));
    return referrers ? 0 : -1;
}

static int check_domain(const struct app *app, struct step *step)
{
    struct session *session = app->session;
    const char *hostname = json_get_text(step->document->spec, "hostname");
    json_auto_t *proof = domain_proof_fetch(session, hostname);

    if (!proof)
        return -1;
    if (step->verb == VERB_CREATE && !json_is_true(json_object_get(proof, "verified")))
        step_fault(step, "", "%s needs proof that it is yours. Add the DNS record %s (%s)",
                   hostname, domain_record_line(session, proof),
                   json_get_text(proof, "finding") ?: "");
    else if (!json_get_text(proof, "certificateSource"))
        step_fault(step, "", "the Host has " NO_CERTIFICATE, hostname);
    else if (step->conflict && after_prefix(step->conflict, "/spec/hostname "))
        step_fault(step, "", "%s%s", hostname, strchr(step->conflict, ' '));
    return 0;
}

/* `out` stays NULL unless the queue has a consumer that the plan leaves alone. */
static int find_other_consumer(json_t **out, const struct app *app, const struct plan *plan,
                               const char *queue)
{
    const struct step *step = plan_step_with_uid(plan, queue);
    json_t *referrer;
    size_t i;

    if (step && !step->current)
        return 0;

    json_auto_t *referrers = app_referrers(app, queue);

    json_array_foreach(referrers, i, referrer)
        if (resource_is(referrer, FORM_CONSUMER) && !plan_document_for(plan, referrer) &&
            streq(uid_at(json_object_get(referrer, "spec"), "queue"), queue))
            *out = json_incref(referrer);
    return referrers ? 0 : -1;
}

/* Moves `queue` on to where its dead letters go once the plan has run, or to NULL. */
static int follow_dead_letters(const char **queue, const struct app *app, const struct plan *plan)
{
    json_auto_t *other = NULL;

    for (EACH_STEP(step, plan->steps)) {
        if (step->document && !step->is_doomed && streq(step->form->url, FORM_CONSUMER) &&
            streq(uid_at(step->document->spec, "queue"), *queue)) {
            *queue = uid_at(step->document->spec, "deadLetterQueue");
            return 0;
        }
    }
    if (find_other_consumer(&other, app, plan, *queue) < 0)
        return -1;
    *queue = session_keep(app->session, uid_at(json_object_get(other, "spec"), "deadLetterQueue"));
    return 0;
}

static const char *queue_label(const struct plan *plan, const char *uid)
{
    const struct step *step = plan_step_with_uid(plan, uid);

    return step ? step->name : uid;
}

static int check_dead_letters(const struct app *app, struct step *step, const char *first)
{
    json_auto_t *seen = json_object();
    const char *queue = first;
    AUTO_BUF path = {0};

    while (queue && !json_object_get(seen, queue)) {
        json_object_set(seen, queue, json_null());
        buf_printf(&path, "%s -> ", queue_label(step->plan, queue));
        if (follow_dead_letters(&queue, app, step->plan) < 0)
            return -1;
    }
    if (queue && streq(queue, first))
        step_fault(step, "",
                   "dead letters would go round in a cycle, %s%s; let them end in a queue that "
                   "does not lead back",
                   path.ptr, queue_label(step->plan, first));
    return 0;
}

static int check_consumer(const struct app *app, struct step *step)
{
    const char *queue = uid_at(step->document->spec, "queue");
    json_auto_t *other = NULL;

    if (find_other_consumer(&other, app, step->plan, queue) < 0)
        return -1;
    if (!other)
        return check_dead_letters(app, step, queue);
    step_fault(step, "", "%s has the consumer %s already; delete that one first",
               queue_label(step->plan, queue), json_get_text(other, "name"));
    return 0;
}

/* A fault is reported and counted. Only a Host that cannot be asked gives -1. */
static int check_step(const struct app *app, struct step *step, const struct share *share)
{
    const char *form = step->form->url;

    if (step->verb == VERB_DELETE)
        return check_unreferenced(app, step);
    if (streq(form, FORM_DOMAIN))
        return check_domain(app, step);
    if (streq(form, FORM_CONSUMER))
        return check_consumer(app, step);
    if (streq(form, FORM_DEPLOYMENT))
        check_switch(app, step, share);
    if (streq(form, FORM_DEPLOYMENT) || streq(form, FORM_ENDPOINT))
        check_only_one(app, step);
    return 0;
}

int obstacles_check(const struct app *app, struct plan *plan, const struct share *share)
{
    for (EACH_STEP(step, plan->order))
        if (step->document && step->verb != VERB_NONE && step->verb != VERB_WAIT &&
            check_step(app, step, share) < 0)
            return -1;
    return manifest_verdict(&plan->manifest);
}
