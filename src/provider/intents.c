#include "provider/intents.h"

#include "client/journal.h"
#include "client/settings.h"

enum {
    NAMES_SHOWN = 10
};

json_t *intents_note(const struct provider *provider, const char *inputs_version)
{
    return json_pack("{ss ss*}", "workspace", provider->workspace, "inputsVersion", inputs_version);
}

static bool is_own(const struct provider *provider, const tako_intent *intent)
{
    return member_is(intent->change.note, "workspace", provider->workspace);
}

static const tako_intent *next_own(const struct provider *provider, const tako_intent *intent)
{
    while ((intent = tako_journal_next(provider->client, intent)) && !is_own(provider, intent))
        continue;
    return intent;
}

/* The head of a `for` loop over what earlier runs in this workspace left. */
#define EACH_INTENT(intent, provider)                                                              \
    const tako_intent *intent = NULL;                                                              \
    (intent = next_own(provider, intent));

static bool creates(const tako_intent *intent, const char *space, const char *name)
{
    const tako_change *change = &intent->change;

    return change->action == TAKO_CREATE && streq(change->name, name) &&
           streq(change->space, space);
}

static bool was_deleted(struct provider *provider, const tako_intent *intent)
{
    AUTO_RESOURCE resource = NULL;
    tako_error error;

    return intent->resource_uid &&
           tako_resource_get(&resource, provider->client, intent->resource_uid, &error) < 0 &&
           provider_is_gone(provider, intent->change.space, &error);
}

struct unfinished {
    const struct provider *provider;
    struct buf names;
    size_t count;
};

static void count_unfinished(const tako_intent *intent, void *payload)
{
    struct unfinished *unfinished = payload;
    const tako_change *change = &intent->change;

    if (change->action == TAKO_CREATE && is_own(unfinished->provider, intent) &&
        unfinished->count++ < NAMES_SHOWN)
        buf_printf(&unfinished->names, "\n  %s/%s", change->space, change->name);
}

static void warn_of(struct rpc *rpc, struct unfinished *unfinished)
{
    if (unfinished->count > NAMES_SHOWN)
        buf_printf(&unfinished->names, "\n  and %zu more", unfinished->count - NAMES_SHOWN);
    if (unfinished->count)
        rpc_warning(rpc, "", "Unfinished creates",
                    "An earlier run did not finish with these, so they may be on the Host and not "
                    "in the state:%s\n\nAn apply takes up those that are in the configuration. "
                    "Until then, a destroy leaves them; `tako delete` removes one.",
                    unfinished->names.ptr);
    buf_free(&unfinished->names);
}

int intents_open(struct rpc *rpc)
{
    struct provider *provider = rpc->provider;
    struct unfinished unfinished = {.provider = provider};
    struct error homeless;
    AUTO_FREE char *folder = state_folder("journal", &homeless);
    tako_error error;

    if (!folder || tako_journal_open(provider->client, folder, &error) < 0)
        return rpc_error(rpc, "", "Cannot open the journal", "%s",
                         folder ? error.message : homeless.message);
    for (EACH_INTENT(intent, provider))
        if (was_deleted(provider, intent))
            tako_journal_forget(provider->client, intent->change.key);
        else
            count_unfinished(intent, &unfinished);
    warn_of(rpc, &unfinished);
    return 0;
}

void intents_warn_before_destroy(struct rpc *rpc)
{
    struct provider *provider = rpc->provider;
    struct unfinished unfinished = {.provider = provider};
    struct error homeless;

    if (!provider->is_destroying || provider->client || provider->has_warned)
        return;
    provider->has_warned = true;

    AUTO_FREE char *folder = state_folder("journal", &homeless);

    if (folder)
        journal_peek(folder, count_unfinished, &unfinished);
    warn_of(rpc, &unfinished);
}

const tako_intent *intents_find_create(struct provider *provider, const char *space,
                                       const char *name)
{
    const tako_intent *latest = NULL;

    for (EACH_INTENT(intent, provider))
        if (creates(intent, space, name))
            latest = intent;
    return latest;
}

const tako_intent *intents_next_referrer(struct provider *provider, const tako_intent *previous,
                                         const char *uid)
{
    json_auto_t *reference = json_pack("{ss}", "resourceUid", uid);
    const tako_intent *intent = previous;

    while ((intent = next_own(provider, intent)))
        if (intent->change.action == TAKO_CREATE && intent->resource_uid &&
            json_holds(intent->change.spec, reference))
            break;
    return intent;
}

static bool concerns(const tako_intent *intent, const tako_resource *resource)
{
    return intent->change.uid ? streq(intent->change.uid, resource->uid)
                              : creates(intent, resource->space, resource->name);
}

void intents_drop_recorded(struct provider *provider, const tako_resource *resource)
{
    for (EACH_INTENT(intent, provider))
        if (concerns(intent, resource))
            tako_journal_forget(provider->client, intent->change.key);
}

void intents_deliver(struct provider *provider, const tako_resource *resource, const char *key)
{
    for (EACH_INTENT(intent, provider))
        if (concerns(intent, resource))
            json_array_append_new(provider->delivered, json_string(intent->change.key));
    if (key)
        json_array_append_new(provider->delivered, json_string(key));
}

void intents_drop_delivered(struct provider *provider)
{
    json_t *key;
    size_t i;

    json_array_foreach(provider->delivered, i, key)
        tako_journal_forget(provider->client, json_string_value(key));
}
