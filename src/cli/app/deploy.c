/* `tako deploy`. */
#include "cli/app/expand.h"
#include "cli/output.h"
#include "cli/shell.h"

#include <errno.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

static int read_weight(int64_t *out, struct session *session)
{
    const char *given = flag_value(session, "weight");
    char *end = NULL;
    double weight = given ? strtod(given, &end) * ALL_TRAFFIC / 100 : ALL_TRAFFIC;

    if (given && (end != given + strspn(given, "0123456789.") || (*end && !streq(end, "%")) ||
                  weight < 0.5 || weight > ALL_TRAFFIC || fabs(weight - round(weight)) > 1e-6))
        return error_set(&session->error, "--weight is a percentage from 0.01 to 100");
    *out = llround(weight);
    return 0;
}

/* Before the build, which may be long. */
static int check_secrets(const struct config *config)
{
    json_auto_t *secrets = config_names(config, "secrets");
    const char *name;
    json_t *origin;

    json_object_foreach(secrets, name, origin) {
        const char *value = getenv(name);

        if (value && *value)
            continue;
        config_fault(config, json_string_value(origin),
                     "the secret %s comes from the environment, where it is %s", name,
                     value ? "empty" : "not set");
        return hint(config->session, "set it for this command: %s=... tako deploy", name);
    }
    return 0;
}

static int build(const struct config *config)
{
    const char *command = json_get_text(config->root, "build");
    int status;
    pid_t pid;

    if (!command)
        return 0;
    if ((errno = shell_spawn(&pid, command, config->file.folder, false)) ||
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(&config->session->error, "cannot run the build");
    if (status == 0)
        return 0;
    return config_fault(config, "/build", "the build ended with %s %d, so nothing was deployed",
                        WIFEXITED(status) ? "status" : "signal",
                        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

/* A plan that gives all the traffic to the new Version, which `wanted` becomes. */
static int plan_whole(const struct expansion *expansion, struct share *wanted)
{
    *wanted = (struct share){.weight = ALL_TRAFFIC};
    plan_free(expansion->plan);
    app_plan(expansion->plan, expansion->app);
    if (expand_version(wanted, expansion) < 0)
        return -1;
    traffic_plan(expansion->app, expansion->plan, wanted, 1);
    if (expand_attachments(expansion, wanted->spec) < 0)
        return -1;
    return plan_from_manifest(expansion->plan);
}

/* The rest of the traffic stays with the stable Version. */
static int plan_partial(struct expansion expansion, const json_t *stable, int64_t weight)
{
    struct share shares[] = {share_of(stable, ALL_TRAFFIC - weight), {.weight = weight}};

    expansion.is_partial = true;
    plan_free(expansion.plan);
    app_plan(expansion.plan, expansion.app);
    if (expand_version(&shares[1], &expansion) < 0 ||
        check_present_attachments(&expansion, shares[1].spec) < 0)
        return -1;
    traffic_plan(expansion.app, expansion.plan, shares, COUNT(shares));
    return plan_from_manifest(expansion.plan);
}

static void note_postponed(const struct plan *whole)
{
    for (EACH_STEP(step, whole->steps))
        if (step->verb != VERB_NONE && step->document &&
            (step->document->stage == STAGE_DETACH || step->document->stage == STAGE_ATTACH))
            note(STYLE_DIM, "The change to %s waits for a deploy without --weight.", step->name);
}

/* The whole plan comes first in any case, since it checks all of tako.yaml. */
static int make_plan(const struct expansion *expansion, int64_t weight, bool is_first)
{
    struct share wanted;

    if (plan_whole(expansion, &wanted) < 0 ||
        (is_first && obstacles_check(expansion->app, expansion->plan, &wanted) < 0))
        return -1;
    if (weight == ALL_TRAFFIC)
        return 0;

    const json_t *stable = version_stable(expansion->app, wanted.name);

    if (is_first && stable)
        note_postponed(expansion->plan);
    else if (is_first)
        note(STYLE_YELLOW, "No other Version serves, so %s has all the traffic.", wanted.name);
    return stable ? plan_partial(*expansion, stable, weight) : 0;
}

/* These return the exit status of a run, or -1. */
static int run_plan(const struct expansion *expansion)
{
    int status = traffic_run(expansion->app, expansion->plan);

    return status > 0 && withdraw_classes(expansion->app, expansion->plan) < 0 ? -1 : status;
}

/* `stable` becomes the Version that served before the new code. */
static int run_with_new_classes(const struct expansion *expansion, const json_t **stable)
{
    struct app *app = expansion->app;
    int status = introduce_classes(expansion);

    if (status != 0)
        return status;

    const json_t *bridge = version_stable(app, NULL);

    status = make_plan(expansion, ALL_TRAFFIC, false) < 0 ? -1 : run_plan(expansion);
    if (status > 0 && config_has_new_class(expansion->config, app))
        return traffic_give_all(app, *stable) < 0 ? -1 : status;
    *stable = bridge;
    return status;
}

/* The Host would miss a class only at the switch, after the migrations. */
static int run_with_checked_classes(const struct expansion *expansion, int64_t weight)
{
    int status = try_classes(*expansion);

    if (status != 0)
        return status;
    return make_plan(expansion, weight, false) < 0 ? -1 : run_plan(expansion);
}

static void note_unbound_data(const struct app *app, const struct plan *plan)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource) {
        if (!resource_is_data(resource) || plan_document_for(plan, resource))
            continue;
        if (data_is_served(app, resource))
            note(STYLE_DIM,
                 "%s is not in " CONFIG_FILE ", and a Version that serves still uses it.", name);
        else
            note(STYLE_DIM,
                 "%s is not in " CONFIG_FILE
                 ", and is kept; `tako undeploy %s --unused` deletes it.",
                 name, app->name);
    }
}

static const json_t *last_made_version(const struct app *app)
{
    json_t *last = NULL, *resource;
    const char *name;

    json_object_foreach(app->resources, name, resource)
        if (resource_is(resource, FORM_VERSION))
            last = resource;
    return last;
}

/* The Host's words are about a field of the Version, which tako.yaml does not have. */
static void note_guessed_handlers(const struct app *app, const struct code *code)
{
    const json_t *version = last_made_version(app);
    AUTO_OPERATION operation = NULL;

    if (!code->has_guessed_handlers || !resource_is_in(version, "error") ||
        tako_operation_get(&operation, app->session->client,
                           json_get_text(version, "lastOperation"), NULL) < 0)
        return;
    if (streq(text_or_empty(operation->json, "/error/code"), "invalid_exports"))
        note(STYLE_YELLOW,
             "The handlers cannot be read from %s, so they were guessed from " CONFIG_FILE
             ". Name each one there, as in `export default {fetch: app.fetch, scheduled: "
             "app.scheduled}`.",
             code->place);
}

static int deploy_and_prune(struct app *app, const struct config *config, const struct code *code,
                            int64_t weight)
{
    AUTO_PLAN plan = {0};
    struct expansion expansion = {.app = app, .config = config, .code = code, .plan = &plan};
    const json_t *stable = version_stable(app, NULL);
    int64_t newest = version_number(version_below(app, INT64_MAX));
    bool adds_class = stable && config_has_new_class(config, app);

    if (weight < ALL_TRAFFIC && (adds_class || version_is_bridge(app, stable)))
        return error_set(&app->session->error, "a new Actor or Workflow needs its class in all the "
                                               "code that serves; deploy without --weight");
    if (make_plan(&expansion, weight, true) < 0 || retries_check(config) < 0 ||
        confirm_losses(&expansion) < 0)
        return -1;
    if (!plan_has_changes(&plan)) {
        note(STYLE_DIM, "Nothing has changed.");
        return traffic_report(app, 0);
    }

    bool has_class = app_has_class(app) || config_has_new_class(config, app);
    int status = adds_class  ? run_with_new_classes(&expansion, &stable)
                 : has_class ? run_with_checked_classes(&expansion, weight)
                             : run_plan(&expansion);

    if (status < 0)
        return -1;
    if (status > 0)
        note_guessed_handlers(app, code);
    if (status == 0)
        note_unbound_data(app, &plan);
    app_prune(app, version_number(stable), newest, status == 0 ? &plan : NULL);
    if (status > 0)
        note_leftovers(app);
    return traffic_report(app, status);
}

static int run_deploy(struct session *session)
{
    AUTO_CONFIG config = {0};
    AUTO_CODE code = {0};
    AUTO_APP app = {.session = session};
    int64_t weight = 0;

    if (read_weight(&weight, session) < 0 ||
        config_read(&config, session, session->arg_count ? session->args[0] : ".") < 0 ||
        check_secrets(&config) < 0 || session_connect(session) < 0 || build(&config) < 0 ||
        code_read(&code, &config) < 0 || assets_check(&config) < 0)
        return -1;
    app.name = config.name;
    if (app_survey(&app) < 0 || app_find_dependents(&app) < 0)
        return -1;
    return deploy_and_prune(&app, &config, &code, weight);
}

const struct command command_deploy = {
    .name = "deploy",
    .arguments = "[DIR]",
    .summary = "Put the site or the Worker in a folder on HTTPS",
    .description =
        "It reads DIR/tako.yaml, runs its build, sends the files that the Host lacks, applies new "
        "migrations, and then moves the traffic in one step.\n\n"
        "The address and the data stay from one deploy to the next. If nothing has changed it does "
        "nothing, and if the new code is broken the old Version serves on. It deletes no stored "
        "data, and asks before a shorter retention discards a queue's messages. If it is "
        "interrupted, run it again.",
    .flags = FLAGS(
        {"weight", 0, "PERCENT", "give the new Version only this share of the traffic", false},
        FLAG_TIMEOUT),
    .examples = EXAMPLES({"The app in this folder", "tako deploy"},
                         {"With the value of a secret", "API_KEY=$(cat key) tako deploy shop"},
                         {"Try it on a tenth of the requests", "tako deploy shop --weight 10"}),
    .run = run_deploy,
};
