/* Saying which Versions serve, and where. */
#include "cli/app/app.h"
#include "cli/output.h"

#include <inttypes.h>

enum {
    HTTPS_PORT = 443
};

const char *traffic_describe(const struct app *app)
{
    AUTO_BUF text = {0};
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource) {
        int64_t weight = version_weight(app, resource);

        if (!weight || !version_number(resource))
            continue;
        buf_printf(&text, "%sv%" PRId64, text.len ? " and " : "", version_number(resource));
        if (weight < ALL_TRAFFIC)
            buf_printf(&text, " (%g%%)", (double)weight * 100 / ALL_TRAFFIC);
    }
    return text.len ? session_keep(app->session, text.ptr) : "nothing";
}

void note_leftovers(struct app *app)
{
    AUTO_BUF removed = {0};
    AUTO_BUF kept = {0};
    const char *name;
    json_t *value;

    if (json_object_size(app->created) == 0 || app_survey(app) < 0)
        return;
    json_object_foreach(app->created, name, value) {
        struct buf *list = json_object_get(app->resources, name) ? &kept : &removed;

        buf_printf(list, "%s%s", list->len ? ", " : "", name);
    }
    note(STYLE_PLAIN, "Removed again: %s. Kept: %s.", removed.len ? removed.ptr : "nothing",
         kept.len ? kept.ptr : "nothing new");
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
