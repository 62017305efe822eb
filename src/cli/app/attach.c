/* Crons, consumers and domains. They store nothing, so they follow tako.yaml both ways. */
#include "cli/app/expand.h"

enum {
    MAX_DOMAIN_IN_NAME = 64
};

struct attaching {
    const struct expansion *expansion;
    const struct share *shares;
    size_t count;
};

/* Takes over `spec`, to which it adds the Worker. */
static int attach(const struct attaching *attaching, const char *origin, const char *form,
                  const char *name, json_t *spec)
{
    const struct expansion *expansion = attaching->expansion;
    struct app *app = expansion->app;
    json_auto_t *taken = spec, *named = json_pack("{ss}", "name", name);

    for (size_t i = 0; i < attaching->count; i++) {
        const struct share *share = &attaching->shares[i];
        const char *handler = handler_lacking(share->spec, form);

        if (handler && i + 1 < attaching->count)
            return config_fault(
                expansion->config, origin,
                "this needs a `%s` handler, which %s lacks; deploy without --weight", handler,
                share->name);
        if (handler)
            return config_fault(expansion->config, origin,
                                "this needs a `%s` handler, which the default export at %s lacks",
                                handler, expansion->code->place);
    }
    json_object_set_new(spec, "worker", app_reference(app, app->name));
    if (!plan_document_for(expansion->plan, named))
        expand_want(expansion, origin,
                    (struct document){
                        .form = form, .name = name, .spec = TAKE(taken), .stage = STAGE_ATTACH});
    return 0;
}

static int attach_cron(const struct attaching *attaching, const char *cron, const char *origin)
{
    json_t *spec = json_pack("{ss}", "cron", cron);
    AUTO_FREE char *digest = digest_of(spec);

    return attach(attaching, origin, FORM_CRON,
                  app_part_name(attaching->expansion->app, "cron-%.8s", digest), spec);
}

static int attach_domain(const struct attaching *attaching, const char *given, const char *origin)
{
    const struct app *app = attaching->expansion->app;
    AUTO_FREE char *hostname = xstrndup(given, strlen(given) - (given[strlen(given) - 1] == '.'));
    json_t *spec = json_pack("{ss}", "hostname", lower_case(hostname));
    AUTO_FREE char *digest = digest_of(spec);
    bool fits = is_name(str_of(hostname)) && strlen(hostname) <= MAX_DOMAIN_IN_NAME;

    return attach(attaching, origin, FORM_DOMAIN,
                  app_part_name(app, "domain-%s", fits ? hostname : digest), spec);
}

static int attach_consumer(const struct attaching *attaching, const char *binding,
                           const char *queue)
{
    const struct app *app = attaching->expansion->app;
    const struct config *config = attaching->expansion->config;
    AUTO_FREE char *origin = xasprintf("%s/consume", queue);
    json_t *given = json_pointer_get(config->root, origin);
    const char *dead = json_get_text(given, "deadLetterQueue");

    if (!json_is_object(given))
        return 0;
    if (dead && !json_object_get(json_object_get(config->root, "queues"), dead))
        return config_fault(config, origin, "the deadLetterQueue %s is not among `queues`", dead);

    json_t *spec = json_copy(given);

    json_object_set_new(spec, "queue", app_reference(app, app_data_name(app, binding)));
    if (dead)
        json_object_set_new(spec, "deadLetterQueue", app_reference(app, app_data_name(app, dead)));
    return attach(attaching, origin, FORM_CONSUMER, app_part_name(app, "%s-consumer", binding),
                  spec);
}

static int attach_each(const struct attaching *attaching, const char *key,
                       int (*attach_one)(const struct attaching *, const char *, const char *))
{
    json_auto_t *names = config_names(attaching->expansion->config, key);
    const char *name;
    json_t *origin;

    json_object_foreach(names, name, origin)
        if (attach_one(attaching, name, json_string_value(origin)) < 0)
            return -1;
    return 0;
}

int expand_attachments(const struct expansion *expansion, const struct share *shares, size_t count)
{
    struct attaching attaching = {expansion, shares, count};
    const char *name;
    json_t *resource;

    if (attach_each(&attaching, "crons", attach_cron) < 0 ||
        attach_each(&attaching, "queues", attach_consumer) < 0 ||
        attach_each(&attaching, "domains", attach_domain) < 0)
        return -1;
    json_object_foreach(expansion->app->resources, name, resource)
        if (resource_is_attachment(resource))
            app_doom(expansion->app, expansion->plan, resource, STAGE_ATTACH);
    return 0;
}
