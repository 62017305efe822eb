/* Which Versions serve, and where. */
#include "cli/app/app.h"
#include "cli/output.h"

#include <inttypes.h>

enum {
    HTTPS_PORT = 443
};

int64_t version_number(const json_t *resource)
{
    int64_t number;

    if (!resource_is(resource, FORM_VERSION))
        return 0;

    const char *digits = after_prefix(strchr(json_get_text(resource, "name"), '.'), ".v");

    return digits && str_to_uint(str_of(digits), JSON_MAX_INTEGER, &number) ? number : 0;
}

int64_t version_weight(const struct app *app, const json_t *version)
{
    json_t *entry;
    size_t i;

    json_array_foreach(json_pointer_get(app_part(app, "deployment"), "/spec/versions"), i, entry)
        if (json_holds(entry, json_object_get(version, "uid")))
            return json_get_int(entry, "weight");
    return 0;
}

json_t *version_below(const struct app *app, int64_t limit)
{
    json_t *best = NULL, *resource;
    const char *name;

    json_object_foreach(app->resources, name, resource)
        if (version_number(resource) < limit && version_number(resource) > version_number(best))
            best = resource;
    return best;
}

json_t *version_stable(const struct app *app, const char *other_than)
{
    json_t *best = NULL, *resource;
    const char *name;

    json_object_foreach(app->resources, name, resource)
        if (version_number(resource) && version_weight(app, resource) &&
            !(other_than && streq(name, other_than)) &&
            (!best || version_number(resource) < version_number(best)))
            best = resource;
    return best;
}

const char *version_next_name(const struct app *app)
{
    return app_part_name(app, "v%" PRId64, app->last_number + 1);
}

const char *version_probe_name(const struct app *app, const json_t *spec)
{
    AUTO_FREE char *digest = digest_of(spec);

    return app_part_name(app, "probe-%.8s", digest);
}

bool version_is_probe(const struct app *app, const json_t *resource)
{
    return resource_is(resource, FORM_VERSION) &&
           after_prefix(json_get_text(resource, "name"), app_part_name(app, "probe-"));
}

bool data_is_served(const struct app *app, const json_t *data)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (version_weight(app, resource) &&
            (resource_refers_to(resource, data) || takes_dead_letters(app, data, resource)))
            return true;
    return false;
}

struct share share_of(const json_t *version, int64_t weight)
{
    return (struct share){json_get_text(version, "name"), json_object_get(version, "spec"), weight};
}

static bool all_serve(const struct share *shares, size_t count, const char *form)
{
    for (size_t i = 0; i < count; i++)
        if (handler_lacking(shares[i].spec, form))
            return false;
    return true;
}

void traffic_plan(struct app *app, struct plan *plan, const struct share *shares, size_t count)
{
    json_t *versions = json_array(), *resource;
    const char *name;

    for (size_t i = 0; i < count; i++)
        json_array_append_new(versions, json_pack("{so sI}", "workerVersion",
                                                  app_reference(app, shares[i].name), "weight",
                                                  (json_int_t)shares[i].weight));
    app_want(app, plan,
             (struct document){.form = FORM_DEPLOYMENT,
                               .name = app_part_name(app, "deployment"),
                               .spec = json_pack("{so so}", "worker", app_reference(app, app->name),
                                                 "versions", versions),
                               .stage = STAGE_SWITCH});
    if (all_serve(shares, count, FORM_ENDPOINT))
        app_want(
            app, plan,
            attachment_document(app, FORM_ENDPOINT, app_part_name(app, "endpoint"), json_object()));
    json_object_foreach(app->resources, name, resource)
        if (!all_serve(shares, count, json_get_text(resource, "form")))
            app_doom(app, plan, resource, STAGE_DETACH);
}

/* The old Versions serve on after a switch that failed, and so get back what made way for it. */
static int attach_again(struct app *app, const struct plan *failed)
{
    AUTO_PLAN plan;

    app_plan(&plan, app);
    for (EACH_STEP(step, failed->steps))
        if (step->is_doomed && step->document->stage == STAGE_DETACH && step->current &&
            step->outcome == OUTCOME_SUCCEEDED)
            app_want(app, &plan,
                     (struct document){.form = step->form->url,
                                       .name = step->name,
                                       .spec = json_deep_copy(step->current->spec)});
    return app_tidy(app, &plan);
}

int traffic_run(struct app *app, struct plan *plan)
{
    if (!plan_has_changes(plan))
        return 0;
    if (plan_upload(plan) < 0)
        return -1;

    const struct step *deployment =
        plan_step_named(plan, app->session->space, app_part_name(app, "deployment"));
    int status = plan_run(plan);

    if (status < 0 || status == EXIT_UNFINISHED || session_interrupted()) {
        app->session->failure_status = status > 0 ? status : EXIT_FAILURE;
        return hint(app->session, "run it again to go on from here; nothing is done twice");
    }
    if (app_survey(app) < 0 ||
        (deployment && deployment->outcome != OUTCOME_SUCCEEDED && attach_again(app, plan) < 0))
        return -1;
    return status;
}

int traffic_plan_all(struct app *app, struct plan *plan, const json_t *version)
{
    struct share all = share_of(version, ALL_TRAFFIC);

    app_plan(plan, app);
    traffic_plan(app, plan, &all, 1);
    attachments_restore(app, plan, version);
    return plan_from_manifest(plan);
}

int traffic_give_all(struct app *app, const json_t *version)
{
    AUTO_PLAN plan;

    return traffic_plan_all(app, &plan, version) < 0 ? -1 : traffic_run(app, &plan);
}

const char *traffic_describe(const struct app *app)
{
    AUTO_BUF text = {0};
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource) {
        int64_t weight = version_weight(app, resource);

        if (weight && version_number(resource))
            buf_printf(&text, "%sv%" PRId64, text.len ? " and " : "", version_number(resource));
        if (weight && version_number(resource) && weight < ALL_TRAFFIC)
            buf_printf(&text, " (%g%%)", (double)weight * 100 / ALL_TRAFFIC);
    }
    return text.len ? session_keep(app->session, text.ptr) : "nothing";
}

/* A Form's `url` has no room for the gateway's port. */
static json_t *url_of(const json_t *attachment, const json_t *gateway)
{
    const char *hostname = tako_json_text(attachment, "/output/hostname");
    int port = (int)json_number_value(json_object_get(gateway, "port"));

    if (!hostname)
        return json_null();
    if (port == HTTPS_PORT)
        return json_sprintf("https://%s/", hostname);
    return json_sprintf("https://%s:%d/", hostname, port);
}

static int show_addresses(const struct app *app)
{
    struct session *session = app->session;
    tako_call call = {TAKO_INIT, .extension = true, .path = "/gateway"};
    const json_t *endpoint = app_part(app, "endpoint");
    json_auto_t *gateway = NULL;
    json_t *resource;
    const char *name;

    if (endpoint && tako_call_run(&gateway, session->client, &call, &session->api) < 0)
        return api_failed(session);

    json_auto_t *result =
        json_pack("{sO? so}", "hostname", json_pointer_get(endpoint, "/output/hostname"), "url",
                  url_of(endpoint, gateway));

    report(session, result, "%s serves %s%s%s", app->name, traffic_describe(app),
           endpoint ? " at " : ", and has no address.",
           endpoint ? json_get_text(result, "url") : "");
    json_object_foreach(app->resources, name, resource) {
        json_auto_t *url = url_of(resource, gateway);

        if (session->format == FORMAT_TABLE && resource_is(resource, FORM_DOMAIN) &&
            json_is_string(url))
            say(STYLE_PLAIN, "  and at %s", json_string_value(url));
    }
    return 0;
}

int traffic_report(const struct app *app, int status)
{
    if (status <= 0)
        return status < 0 ? -1 : show_addresses(app);
    note(STYLE_PLAIN, "%s serves %s.", app->name, traffic_describe(app));
    *app->session->error.message = *app->session->hint.message = '\0';
    return -1;
}
