#include "provider/intents.h"

#include "base/file.h"
#include "client/settings.h"

#include <unistd.h>

enum {
    MAX_WORKSPACE_BYTES = 4096,
    NAMES_SHOWN = 10,
};

/* The tool starts a provider in the root module's folder, and does not tell it the workspace. */
static char *name_workspace(void)
{
    const char *chosen = getenv("TF_WORKSPACE"), *data = getenv("TF_DATA_DIR");
    AUTO_FREE char *path = xasprintf("%s/environment", data && *data ? data : ".terraform");
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_BUF selected = {0};
    struct buf name = {0};
    struct error absent;

    if (!chosen || !*chosen)
        chosen = file_read(&selected, path, MAX_WORKSPACE_BYTES, &absent) == 0 && selected.len
                     ? selected.ptr
                     : "default";
    buf_put_escaped(&name, str_of(folder), false);
    buf_putc(&name, ' ');
    buf_put_escaped(&name, str_of(chosen), false);
    return buf_take(&name);
}

json_t *intents_note(const struct provider *provider, const char *inputs_version)
{
    return json_pack("{ss ss*}", "workspace", provider->workspace, "inputsVersion", inputs_version);
}

static const tako_intent *next_own(const struct provider *provider, const tako_intent *intent)
{
    while ((intent = tako_journal_next(provider->client, intent)))
        if (str_equal(json_str(json_object_get(intent->change.note, "workspace")),
                      str_of(provider->workspace)))
            break;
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

static void warn_of_creates(struct rpc *rpc)
{
    tako_client *client = rpc->provider->client;
    AUTO_BUF names = {0};
    size_t count = 0;

    for (EACH_INTENT(intent, rpc->provider)) {
        const tako_change *change = &intent->change;

        if (was_deleted(rpc->provider, intent))
            tako_journal_forget(client, change->key);
        else if (change->action == TAKO_CREATE && count++ < NAMES_SHOWN)
            buf_printf(&names, "\n  %s/%s", change->space, change->name);
    }
    if (count > NAMES_SHOWN)
        buf_printf(&names, "\n  and %zu more", count - NAMES_SHOWN);
    if (count)
        rpc_warning(rpc, "", "Unfinished creates",
                    "An earlier run did not finish with these, so they may be on the Host and not "
                    "in the state:%s\n\nAn apply takes up those that are in the configuration. "
                    "Until then, a destroy leaves them; `tako delete` removes one.",
                    names.ptr);
}

int intents_open(struct rpc *rpc)
{
    struct error homeless;
    AUTO_FREE char *folder = state_folder("journal", &homeless);
    tako_error error;

    rpc->provider->workspace = name_workspace();
    if (!folder || tako_journal_open(rpc->provider->client, folder, &error) < 0)
        return rpc_error(rpc, "", "Cannot open the journal", "%s",
                         folder ? error.message : homeless.message);
    warn_of_creates(rpc);
    return 0;
}

const tako_intent *intents_claim(struct provider *provider, const char *space, const char *name)
{
    const tako_intent *latest = NULL;

    for (EACH_INTENT(intent, provider))
        if (creates(intent, space, name))
            latest = intent;
    if (!latest || json_object_get(provider->claimed, latest->change.key))
        return NULL;
    json_object_set(provider->claimed, latest->change.key, json_true());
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
