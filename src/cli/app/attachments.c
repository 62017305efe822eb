/* The Resources that lead events to an app's Worker, and the handler that each needs. */
#include "cli/app/app.h"

enum {
    MAX_DOMAIN_IN_NAME = 64
};

static const struct {
    const char *form, *handler;
} attachments[] = {
    {FORM_ENDPOINT, "fetch"},
    {FORM_DOMAIN, "fetch"},
    {FORM_CRON, "scheduled"},
    {FORM_CONSUMER, "queue"},
};

const char *handler_lacking(const json_t *spec, const char *form)
{
    for (size_t i = 0; i < COUNT(attachments); i++) {
        const char *handler = attachments[i].handler;

        if (streq(form, attachments[i].form) &&
            !json_has_text(json_object_get(spec, "handlers"), handler) &&
            !(streq(handler, "fetch") && json_object_get(spec, "assets")))
            return handler;
    }
    return NULL;
}

bool resource_is_attachment(const json_t *resource)
{
    return handler_lacking(NULL, json_get_text(resource, "form")) != NULL;
}

struct document attachment_document(const struct app *app, const char *form, const char *name,
                                    json_t *spec)
{
    json_object_set_new(spec, "worker", app_reference(app, app->name));
    return (struct document){.form = form, .name = name, .spec = spec, .stage = STAGE_ATTACH};
}

struct document cron_document(const struct app *app, const char *cron)
{
    json_t *spec = json_pack("{ss}", "cron", cron);
    AUTO_FREE char *digest = digest_of(spec);

    return attachment_document(app, FORM_CRON, app_part_name(app, "cron-%.8s", digest), spec);
}

struct document domain_document(const struct app *app, const char *hostname)
{
    size_t len = strlen(hostname);
    AUTO_FREE char *normal = lower_case(xstrndup(hostname, len - (hostname[len - 1] == '.')));
    json_t *spec = json_pack("{ss}", "hostname", normal);
    AUTO_FREE char *digest = digest_of(spec);
    bool fits = is_name(str_of(normal)) && strlen(normal) <= MAX_DOMAIN_IN_NAME;

    return attachment_document(app, FORM_DOMAIN,
                               app_part_name(app, "domain-%s", fits ? normal : digest), spec);
}

struct document consumer_document(const struct app *app, const json_t *consume)
{
    static const char *const queues[] = {"queue", "deadLetterQueue"};
    json_t *spec = json_deep_copy(consume);

    for (size_t i = 0; i < COUNT(queues); i++) {
        const char *binding = json_get_text(consume, queues[i]);

        if (binding)
            json_object_set_new(spec, queues[i], app_reference(app, app_data_name(app, binding)));
    }
    return attachment_document(app, FORM_CONSUMER,
                               app_part_name(app, "%s-consumer", json_get_text(consume, "queue")),
                               spec);
}

/* Code that does not know a queue would acknowledge its messages, so a consumer goes first. */
void attachment_doom(struct app *app, struct plan *plan, const json_t *resource)
{
    app_doom(app, plan, resource,
             resource_is(resource, FORM_CONSUMER) ? STAGE_DETACH : STAGE_ATTACH);
}

bool takes_dead_letters(const struct app *app, const json_t *queue, const json_t *version)
{
    const json_t *consumers = json_pointer_get(version, "/spec/vars/" ATTACHMENTS_VAR "/consumers");
    const json_t *consume;
    size_t i;

    json_array_foreach(consumers, i, consume) {
        const char *binding = json_get_text(consume, "deadLetterQueue");

        if (binding && streq(app_data_name(app, binding), json_get_text(queue, "name")))
            return true;
    }
    return false;
}

void attachments_restore(struct app *app, struct plan *plan, const json_t *version)
{
    const json_t *record = json_pointer_get(version, "/spec/vars/" ATTACHMENTS_VAR);
    const char *name;
    json_t *item;
    size_t i;

    json_array_foreach(json_object_get(record, "crons"), i, item)
        if (json_is_string(item))
            app_want(app, plan, cron_document(app, json_string_value(item)));
    json_array_foreach(json_object_get(record, "consumers"), i, item)
        if (json_get_text(item, "queue"))
            app_want(app, plan, consumer_document(app, item));
    json_object_foreach(app->resources, name, item)
        if (resource_is(item, FORM_CRON) || resource_is(item, FORM_CONSUMER))
            attachment_doom(app, plan, item);
}
