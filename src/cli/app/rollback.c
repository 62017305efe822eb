/* `tako versions` and `tako rollback`. */
#include "base/id.h"
#include "cli/app/app.h"
#include "cli/output.h"

#include <inttypes.h>

static json_t *row_of(const struct app *app, const json_t *version)
{
    AUTO_BUF created = {0};

    clock_format(&created, id_seq(json_get_text(version, "uid")) / 1000000);
    return json_pack("{so sf sO ss sO}", "version",
                     json_sprintf("v%" PRId64, version_number(version)), "percent",
                     (double)version_weight(app, version) * 100 / ALL_TRAFFIC, "phase",
                     json_object_get(version, "phase"), "createdAt", created.ptr, "uid",
                     json_object_get(version, "uid"));
}

static int run_versions(struct session *session)
{
    AUTO_APP app = {0};
    json_auto_t *rows = json_array();

    if (app_open(&app, session) < 0)
        return -1;
    for (const json_t *version = version_below(&app, INT64_MAX); version;
         version = version_below(&app, version_number(version)))
        json_array_append_new(rows, row_of(&app, version));
    print_rows(session, rows, "VERSION,TRAFFIC %,PHASE,CREATED",
               (const char *const[]){"/version", "/percent", "/phase", "/createdAt"},
               "It has no Versions.");
    return 0;
}

const struct command command_versions = {
    .name = "versions",
    .arguments = "[APP]",
    .summary = "List an app's Versions, and their shares of the traffic",
    .description = APP_ARGUMENT,
    .examples = EXAMPLES({"Newest first", "tako versions shop"}),
    .run = run_versions,
};

/* While the traffic is split, the way back is to end the trial. */
static const json_t *version_before(const struct app *app)
{
    const json_t *version = version_stable(app, NULL);

    if (!version || version_weight(app, version) < ALL_TRAFFIC)
        return version;
    do
        version = version_below(app, version_number(version));
    while (version && !resource_is_in(version, "idle"));
    return version;
}

static const json_t *choose_version(const struct app *app)
{
    struct session *session = app->session;
    const char *given = flag_value(session, "to");
    const json_t *version =
        given ? json_object_get(app->resources, app_part_name(app, "v%s", given + (*given == 'v')))
              : version_before(app);

    if (version_number(version))
        return version;
    if (given)
        error_set(&session->error, "%s has no Version %s", app->name, given);
    else
        error_set(&session->error, "%s serves %s, and has no Version before that", app->name,
                  traffic_describe(app));
    hint(session, "`tako versions %s` lists those that are kept", app->name);
    return NULL;
}

/* The switch would be refused after it had cost the app what the Version cannot serve. */
static int check_fit(const struct app *app, const json_t *version)
{
    const char *name = json_get_text(version, "name");

    if (!json_is_true(json_pointer_get(version, "/observed/ready")))
        return error_set(&app->session->error, "%s is not ready to serve; `tako get %s` shows it",
                         name, name);
    if (!app_has_class(app))
        return 0;

    json_auto_t *exported = version_classes(app, version);
    const json_t *needer = exported ? dependent_lacking_class(app, exported) : NULL;

    if (needer)
        return error_set(&app->session->error, "%s needs the class %s, which %s lacks",
                         json_get_text(needer, "name"), tako_json_text(needer, "/spec/className"),
                         name);
    return exported ? 0 : -1;
}

static int run_rollback(struct session *session)
{
    AUTO_APP app = {0};
    AUTO_PLAN plan = {0};
    const json_t *version;

    if (app_open(&app, session) < 0 || !(version = choose_version(&app)) ||
        app_find_dependents(&app) < 0 || check_fit(&app, version) < 0)
        return -1;

    struct share all = share_of(version, ALL_TRAFFIC);

    if (traffic_plan_all(&app, &plan, version) < 0 || obstacles_check(&app, &plan, &all) < 0)
        return -1;
    if (version_is_bridge(&app, version))
        note(STYLE_YELLOW,
             "v%" PRId64 " is from before some of the Actors or Workflows, so their "
             "alarms and instances wait for a later Version.",
             version_number(version));
    return traffic_report(&app, traffic_run(&app, &plan));
}

const struct command command_rollback = {
    .name = "rollback",
    .arguments = "[APP]",
    .summary = "Give all the traffic back to the Version before",
    .description = "That Version has its own code, files, vars, secrets, crons and consumers. Data "
                   "stays as it is, and no migration is undone.\n\n" APP_ARGUMENT,
    .flags =
        FLAGS({"to", 0, "VERSION", "choose one that `tako versions` lists", false}, FLAG_TIMEOUT),
    .examples = EXAMPLES({"One step back", "tako rollback shop"},
                         {"To a certain Version", "tako rollback shop --to v7"}),
    .run = run_rollback,
};
