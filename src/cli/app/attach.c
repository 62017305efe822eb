/* Crons, consumers and domains. They store nothing, so they follow tako.yaml both ways. */
#include "base/uri.h"
#include "cli/app/expand.h"

struct attaching {
    const struct expansion *expansion;
    const json_t *spec;
};

/* Takes over the document's spec. */
static int attach(const struct attaching *attaching, const char *origin, struct document document)
{
    const struct expansion *expansion = attaching->expansion;
    json_auto_t *spec = document.spec;
    const char *handler = handler_lacking(attaching->spec, document.form);

    if (handler)
        return config_fault(expansion->config, origin,
                            "this needs a `%s` handler, which the default export at %s lacks",
                            handler, expansion->code->place);
    if (!plan_document_named(expansion->plan, document.name)) {
        json_incref(spec);
        expand_want(expansion, origin, document);
    }
    return 0;
}

static int attach_cron(const struct attaching *attaching, const char *cron, const char *origin)
{
    const struct app *app = attaching->expansion->app;
    struct document document = cron_document(app, cron);
    AUTO_FREE char *label = xasprintf("crons: \"%.80s\"", cron);

    document.label = session_keep(app->session, label);
    return attach(attaching, origin, document);
}

static int attach_domain(const struct attaching *attaching, const char *given, const char *origin)
{
    char hostname[HOSTNAME_SIZE];

    if (!hostname_normalize(hostname, str_of(given)))
        return config_fault(attaching->expansion->config, origin,
                            "domains: \"%.300s\" must be " HOSTNAME_RULE "%s", given,
                            strpbrk(given, ":/") ? "; leave out the scheme, port and path" : "");
    return attach(attaching, origin, domain_document(attaching->expansion->app, given));
}

static int attach_consumer(const struct attaching *attaching, const char *binding,
                           const char *queue)
{
    AUTO_FREE char *origin = xasprintf("%s/consume", queue);
    json_auto_t *consume = config_consumer(attaching->expansion->config, binding);

    if (!consume)
        return 0;
    return attach(attaching, origin, consumer_document(attaching->expansion->app, consume));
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

int expand_attachments(const struct expansion *expansion, const json_t *spec)
{
    struct attaching attaching = {expansion, spec};
    const char *name;
    json_t *resource;

    if (attach_each(&attaching, "crons", attach_cron) < 0 ||
        attach_each(&attaching, "queues", attach_consumer) < 0 ||
        attach_each(&attaching, "domains", attach_domain) < 0)
        return -1;
    json_object_foreach(expansion->app->resources, name, resource)
        if (resource_is_attachment(resource))
            attachment_doom(expansion->app, expansion->plan, resource);
    return 0;
}

int check_present_attachments(const struct expansion *expansion, const json_t *spec)
{
    struct session *session = expansion->app->session;
    const char *name;
    json_t *resource;

    json_object_foreach(expansion->app->resources, name, resource) {
        const char *handler = handler_lacking(spec, json_get_text(resource, "form"));

        if (!handler)
            continue;
        error_set(&session->error,
                  "%s stays while the traffic is split, and needs a `%s` handler in each Version",
                  name, handler);
        return hint(session, "keep that in the default export for now, or deploy without --weight");
    }
    return 0;
}
