/* plan, apply and destroy. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/plan/plan.h"

enum {
    EXIT_CHANGES = 2
};

static void note_unchecked(const struct plan *plan)
{
    if (plan->unchecked)
        note(STYLE_DIM, "%zu of the changes can only be checked by making them on this Host.",
             plan->unchecked);
}

static int run_plan(struct session *session)
{
    AUTO_PLAN plan = {.session = session, .destroys = flag_given(session, "destroy")};

    if (plan_make(&plan) < 0)
        return -1;
    if (session->format == FORMAT_TABLE) {
        plan_show(&plan, stdout);
    } else {
        json_auto_t *data = plan_as_data(&plan);

        print_data(session->format, data);
    }
    note_unchecked(&plan);
    return plan_has_changes(&plan) ? EXIT_CHANGES : 0;
}

const struct command command_plan = {
    .name = "plan",
    .summary = "Show what applying a manifest would change",
    .description = "It changes nothing. The exit status is 0 for no change, 2 for changes, and 1 "
                   "for an error.",
    .flags = FLAGS(FLAGS_PLAN, FLAGS_ROTATE,
                   {"destroy", 0, NULL, "show what `tako destroy` would delete", false}),
    .examples = EXAMPLES({"Before an apply", "tako plan -f app.yaml"},
                         {"With what --prune would delete", "tako plan -f manifests/ --prune"}),
    .run = run_plan,
};

static int confirm_deletes(const struct plan *plan)
{
    struct session *session = plan->session;
    size_t count = plan_count(plan, VERB_DELETE);

    if (count == 0)
        return 0;
    plan_show(plan, session->format == FORMAT_TABLE ? stdout : stderr);
    fflush(stdout);
    return confirm(session, "Delete %zu Resource%s?", count, count == 1 ? "" : "s");
}

int plan_carry_out(struct plan *plan)
{
    struct session *session = plan->session;
    json_auto_t *data = session->format == FORMAT_TABLE ? NULL : plan_as_data(plan);
    int status = plan_run(plan);

    if (data) {
        plan_add_outcome(data, plan);
        print_data(session->format, data);
    } else {
        plan_show_outcome(plan);
    }
    if (status <= 0)
        return status;
    session->failure_status = status;
    if (session_interrupted())
        error_set(&session->error, "interrupted");
    return hint(session, "run it again to go on from here; nothing is done twice");
}

static int carry_out(struct session *session, bool destroys)
{
    AUTO_PLAN plan = {.session = session, .destroys = destroys, .will_run = true};

    if (plan_make(&plan) < 0)
        return -1;
    note_unchecked(&plan);
    if (confirm_deletes(&plan) < 0 || plan_upload(&plan) < 0)
        return -1;
    return plan_carry_out(&plan);
}

static int run_apply(struct session *session)
{
    return carry_out(session, false);
}

const struct command command_apply = {
    .name = "apply",
    .summary = "Create, update and repair Resources until they match a manifest",
    .description =
        "A manifest is YAML or JSON with one Resource a document: form, name and spec, and "
        "optionally space, offering and privateInputs. A reference is {resourceName: NAME}, and a "
        "private input {env: VARIABLE} or {file: PATH}.\n\n"
        "The whole manifest is checked first. Independent Resources then go side by side, and a "
        "failure stops only those that depend on it. Nothing is replaced, and only --prune "
        "deletes, "
        "after asking. If this is interrupted, run it again.",
    .flags = FLAGS(FLAGS_PLAN, FLAGS_ROTATE),
    .examples =
        EXAMPLES({"One file", "tako apply -f app.yaml"},
                 {"A folder, and delete what has left it", "tako apply -f manifests/ --prune"},
                 {"After changing a secret", "tako apply -f app.yaml --rotate database"}),
    .run = run_apply,
};

static int run_destroy(struct session *session)
{
    return carry_out(session, true);
}

const struct command command_destroy = {
    .name = "destroy",
    .summary = "Delete the Resources that a manifest names",
    .description = "It shows them and asks first, then deletes each after those that refer to it. "
                   "They are found by Space and name, whoever created them.",
    .flags = FLAGS(FLAGS_PLAN),
    .examples = EXAMPLES({"At a terminal", "tako destroy -f app.yaml"},
                         {"In a script", "tako destroy -f app.yaml --yes"}),
    .run = run_destroy,
};
