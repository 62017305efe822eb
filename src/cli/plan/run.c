/*
 * Making a plan's changes. A step starts when its needs have ended, and goes round this loop:
 *
 *   advance -> follow an unfinished Operation -> read the Resource again -> advance
 *           -> send -> end
 *                   -> a conflict -> read the Resource again -> advance
 *
 * 1. A change is fenced by the generation that the plan was made from. If the Resource has moved
 *    on, the step succeeds only where that left it as the document wants it, as a late request of
 *    a killed run does. Nothing is sent over it.
 * 2. A Form may have rules about Resources that it does not refer to. So a step that meets a
 *    dependency_conflict is tried again for as long as other steps succeed.
 * 3. Deletes come after all else in their stage. A manifest from files has only one.
 */
#include "cli/output.h"
#include "cli/plan/plan.h"

/* A step's part in the run. */
struct turn {
    struct steps dependents;
    size_t waiting;             /* for so many needs */
    const struct step *blocker; /* the step whose failure stops this one */

    const char *followed;  /* the last Operation that was waited for */
    size_t changes_before; /* the run's `changes` when it was sent */
    bool was_sent, was_overtaken, said_stuck;
};

struct run {
    struct turn *turns; /* by a step's index */
    struct steps ready, parked;
    size_t started; /* of `ready` */
    bool is_starting;
    size_t ended, changes;
    int64_t timeout_ms;
};

static void advance(struct step *step);

static struct turn *turn_of(const struct step *step)
{
    return &step->plan->run->turns[step->index];
}

static void release(struct step *step)
{
    if (--turn_of(step)->waiting == 0)
        steps_add(&step->plan->run->ready, step);
}

static void conclude(struct step *step, enum outcome outcome, const char *error)
{
    struct run *run = step->plan->run;
    const struct turn *turn = turn_of(step);

    step->outcome = outcome;
    step->error = session_keep(step->plan->session, error);
    run->changes += outcome == OUTCOME_SUCCEEDED && step->verb != VERB_NONE;
    if (!step->plan->is_quiet)
        step_show_outcome(step);
    fflush(stdout); /* for whoever watches a log */
    progress("%zu of %zu done", ++run->ended, step->plan->steps.count);
    for (EACH_STEP(dependent, turn->dependents)) {
        if (turn->blocker || outcome != OUTCOME_SUCCEEDED)
            turn_of(dependent)->blocker = turn->blocker ? turn->blocker : step;
        release(dependent);
    }
}

/* In a loop, not by recursion: a chain of unchanged steps may be as long as the manifest. */
static void start_ready(struct run *run)
{
    if (run->is_starting)
        return;
    run->is_starting = true;
    while (run->started < run->ready.count) {
        struct step *step = run->ready.at[run->started++];
        const struct step *blocker = turn_of(step)->blocker;
        struct error why;

        if (step->verb == VERB_NONE) {
            conclude(step, OUTCOME_SUCCEEDED, NULL);
        } else if (blocker) {
            error_set(&why, "it comes after %s, which did not succeed", step_label(blocker));
            conclude(step, OUTCOME_SKIPPED, why.message);
        } else {
            advance(step);
        }
    }
    run->is_starting = false;
}

static void end(struct step *step, enum outcome outcome, const char *error)
{
    conclude(step, outcome, error);
    start_ready(step->plan->run);
}

static void end_badly(struct step *step, const tako_error *error)
{
    enum outcome outcome = error->code == TAKO_ECANCELED ? OUTCOME_SKIPPED : OUTCOME_FAILED;
    const char *unread = error->code == TAKO_EINPUT ? step->unread : NULL;
    AUTO_FREE char *why =
        xasprintf("%s%s%s", error->message, unread ? "; " : "", unread ? unread : "");

    end(step, exit_status_for(error->code) == EXIT_UNFINISHED ? OUTCOME_UNFINISHED : outcome, why);
}

static void on_found(struct step *step, tako_resource *resource, const tako_error *error)
{
    AUTO_RESOURCE old = step->current;
    struct turn *turn = turn_of(step);
    bool same_uid = old && resource && streq(old->uid, resource->uid);

    if (error) {
        old = NULL;
        end_badly(step, error);
        return;
    }
    /* What has taken the name of a doomed Resource is not doomed. */
    if (step->is_doomed && !same_uid)
        tako_resource_free(TAKE(resource));
    step->current = resource;
    if (resource) {
        turn->was_overtaken |= !same_uid || resource->generation != old->generation;
        step_set_uid(step, resource->uid);
    }
    advance(step);
}

static void show_status(const tako_operation *operation, void *payload)
{
    const struct step *step = payload;

    note_if_stuck(&turn_of(step)->said_stuck, step_label(step), operation);
    progress("%zu of %zu done; %s is %s", step->plan->run->ended, step->plan->steps.count,
             step->name, tako_json_text(operation->json, "/status"));
}

static tako_watch watch_of(struct step *step, tako_done_cb done)
{
    return (tako_watch){TAKO_INIT, .timeout_ms = step->plan->run->timeout_ms,
                        .progress = show_status, .done = done, .payload = step};
}

static void on_followed(__attribute__((unused)) const tako_operation *operation,
                        const tako_error *error, void *payload)
{
    if (error && error->code != TAKO_EFAILED && error->code != TAKO_ENOTFOUND)
        end_badly(payload, error);
    else
        step_find(payload, on_found);
}

static void follow(struct step *step)
{
    const char *id = step->current->last_operation;
    tako_watch watch = watch_of(step, on_followed);
    struct turn *turn = turn_of(step);
    tako_error error;

    if (turn->followed && streq(turn->followed, id)) {
        end(step, OUTCOME_UNFINISHED, "the Host shows it as busy, and its Operation as over");
        return;
    }
    turn->followed = session_keep(step->plan->session, id);
    if (tako_operation_start(step->plan->session->client, id, step->inputs, &watch, &error) < 0)
        end_badly(step, &error);
}

static bool means_it_has_moved(const tako_error *refusal)
{
    static const char *const codes[] = {"name_conflict", "generation_conflict", "resource_busy",
                                        "gone", "not_found"};

    return str_index(str_of(refusal->problem), codes, COUNT(codes)) >= 0;
}

static void on_sent(const tako_operation *operation, const tako_error *error, void *payload)
{
    struct step *step = payload;
    bool refused = error && error->code == TAKO_EREFUSED;

    if (operation) {
        step_set_uid(step, operation->resource_uid);
        step->generation = operation->generation;
        step->was_created = operation->action == TAKO_CREATE;
    }
    if (refused)
        step->error = session_keep(step->plan->session, error->message);
    if (!error)
        end(step, OUTCOME_SUCCEEDED, NULL);
    else if (refused && means_it_has_moved(error))
        step_find(step, on_found);
    else if (refused && streq(error->problem, "dependency_conflict"))
        steps_add(&step->plan->run->parked, step);
    else
        end_badly(step, error);
}

static void send_change(struct step *step, enum verb verb)
{
    struct plan *plan = step->plan;
    tako_change change = step_change(step, verb);
    tako_watch watch = watch_of(step, on_sent);
    tako_error error;

    change.keep = verb == VERB_CREATE && plan->record.name;

    json_auto_t *note = json_pack("{sO* ss*}", "privateInputs",
                                  change.private_inputs ? step->document->sources : NULL, "record",
                                  change.keep ? plan->record.name : NULL);

    change.note = note;
    step->verb = verb;
    turn_of(step)->was_sent = true;
    turn_of(step)->changes_before = plan->run->changes;
    if (tako_change_start(plan->session->client, &change, &watch, &error) < 0)
        end_badly(step, &error);
}

/* Why the plan no longer covers what the step needs now, or NULL if it does. */
static const char *objection(const struct step *step, enum verb verb)
{
    const struct turn *turn = turn_of(step);
    const tako_resource *current = step->current;

    if (current && !streq(current->form, step->form->url))
        return "a Resource of another Form has its name";
    if (verb == VERB_NONE)
        return NULL;
    if (turn->was_overtaken && verb == VERB_REPAIR)
        return "another run changed it meanwhile, and left it in `error`";
    if (turn->was_overtaken || (verb == VERB_CREATE && step->verb != VERB_CREATE))
        return "someone else changed it meanwhile; `tako plan` shows where it stands now";
    if (turn->was_sent)
        return step->error;
    if (verb == VERB_WAIT)
        return "its phase on the Host is not one that this version knows";
    if (step_sends_inputs(step, verb) && !step->inputs)
        return "its create failed, and the private inputs for a repair cannot be read";
    return NULL;
}

static void advance(struct step *step)
{
    if (resource_is_busy(step->current)) {
        follow(step);
        return;
    }
    step_fill_links(step);

    enum verb verb = step_verb(step);
    const char *error = objection(step, verb);

    if (error) {
        end(step, OUTCOME_FAILED, error);
    } else if (verb != VERB_NONE) {
        send_change(step, verb);
    } else {
        step->verb = step->is_doomed ? VERB_DELETE : VERB_WAIT;
        step->generation = step->current ? step->current->generation : 0;
        end(step, OUTCOME_SUCCEEDED, NULL);
    }
}

/* Sends the parked steps again if anything has changed since; otherwise they have failed. */
static void unpark(struct run *run)
{
    AUTO_STEPS parked = run->parked;
    bool hopeful = false;

    run->parked = (struct steps){0};
    for (EACH_STEP(step, parked))
        hopeful |= turn_of(step)->changes_before < run->changes;
    for (EACH_STEP(step, parked)) {
        if (hopeful)
            send_change(step, step->verb);
        else
            end(step, OUTCOME_FAILED, step->error);
    }
}

static unsigned stage_of(const struct step *step)
{
    return step->document ? step->document->stage : 0;
}

static void run_phase(struct plan *plan, unsigned stage, bool doomed)
{
    for (EACH_STEP(step, plan->order))
        if (stage_of(step) == stage && step->is_doomed == doomed)
            release(step);
    start_ready(plan->run);
    for (tako_client_run(plan->session->client); plan->run->parked.count;
         tako_client_run(plan->session->client))
        unpark(plan->run);
}

/* Whether there is a later stage, and all has gone well so far. */
static bool run_stage(struct plan *plan, unsigned stage)
{
    bool has_more = false;

    run_phase(plan, stage, false);
    run_phase(plan, stage, true);
    for (EACH_STEP(step, plan->steps)) {
        if (stage_of(step) > stage)
            has_more = true;
        else if (step->outcome != OUTCOME_SUCCEEDED)
            return false;
    }
    return has_more;
}

static int exit_status(const struct plan *plan)
{
    int status = 0;

    for (EACH_STEP(step, plan->steps)) {
        if (step->outcome == OUTCOME_UNFINISHED)
            return EXIT_UNFINISHED;
        if (step->outcome != OUTCOME_SUCCEEDED)
            status = EXIT_FAILURE;
    }
    return status;
}

int plan_run(struct plan *plan)
{
    struct run run = {0};

    if (flag_duration(&run.timeout_ms, plan->session, "timeout") < 0)
        return -1;
    plan->run = &run;
    run.turns = xcalloc(plan->steps.count + 1, sizeof *run.turns);
    for (EACH_STEP(step, plan->order)) {
        turn_of(step)->waiting = step->needs.count + 1; /* and for its phase */
        for (EACH_STEP(need, step->needs))
            steps_add(&turn_of(need)->dependents, step);
    }
    for (unsigned stage = 0; run_stage(plan, stage);)
        stage++;
    for (EACH_STEP(step, plan->steps))
        steps_free(&turn_of(step)->dependents);
    steps_free(&run.ready);
    free(run.turns);
    plan->run = NULL;
    return plan_remember(plan) < 0 ? -1 : exit_status(plan);
}
