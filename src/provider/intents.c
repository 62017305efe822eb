#include "provider/intents.h"

#include "client/backlog.h"
#include "client/journal.h"
#include "client/settings.h"
#include "provider/tool.h"

enum {
    NAMES_SHOWN = 10
};

/* A create is known by its name, and any other change by its UID. */
static void remember(struct provider *provider, const tako_change *change)
{
    AUTO_FREE char *subject =
        change->uid ? xstrdup(change->uid) : xasprintf("%s/%s", change->space, change->name);

    if (!json_object_get(provider->left, subject))
        json_object_set_new(provider->left, subject, json_array());
    json_array_append_new(json_object_get(provider->left, subject), json_string(change->key));
}

static json_t *creates_left(const struct provider *provider, const char *space, const char *name)
{
    AUTO_FREE char *subject = xasprintf("%s/%s", space, name);

    return json_object_get(provider->left, subject);
}

static bool was_deleted(struct provider *provider, const tako_intent *intent)
{
    const char *uid = intent->resource_uid ?: intent->change.uid;
    AUTO_RESOURCE resource = NULL;
    tako_error error;

    return uid && tako_resource_get(&resource, provider->client, uid, &error) < 0 &&
           provider_is_gone(provider, intent->change.space, &error);
}

struct unfinished {
    const char *stamp; /* the state's, now */
    struct buf names;
    size_t count;
};

/* Whether the tool has saved a state since it got the answer that `stamp` belongs to. */
static bool was_saved(const struct unfinished *unfinished, const char *stamp)
{
    return stamp && !str_equal(str_of(stamp), str_of(unfinished->stamp));
}

static bool count_unfinished(const tako_intent *intent, const char *stamp, void *payload)
{
    struct unfinished *unfinished = payload;
    const tako_change *change = &intent->change;

    if (change->action != TAKO_CREATE || was_saved(unfinished, stamp))
        return false;
    if (unfinished->count++ < NAMES_SHOWN)
        buf_printf(&unfinished->names, "\n  %s/%s", change->space, change->name);
    return true;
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
    AUTO_FREE char *stamp = tool_state_stamp();
    struct unfinished unfinished = {.stamp = stamp};
    struct error homeless;
    AUTO_FREE char *folder = state_folder("journal", &homeless);
    tako_error error;

    if (!folder || journal_open(provider->client, folder, provider->workspace, &error) < 0)
        return rpc_error(rpc, "", "Cannot open the journal", "%s",
                         folder ? error.message : homeless.message);
    for (const tako_intent *intent = NULL;
         (intent = tako_journal_next(provider->client, intent));) {
        if (was_saved(&unfinished, journal_stamp(intent)) || was_deleted(provider, intent)) {
            tako_journal_forget(provider->client, intent->change.key);
            continue;
        }
        if (journal_stamp(intent)) /* this run's own saving proves nothing */
            journal_delivered(provider->client->journal, intent->change.key, NULL);
        remember(provider, &intent->change);
        count_unfinished(intent, NULL, &unfinished);
    }
    warn_of(rpc, &unfinished);
    return 0;
}

void intents_warn_before_destroy(struct rpc *rpc)
{
    struct provider *provider = rpc->provider;
    struct error homeless;

    if (!provider->is_destroying || provider->client || provider->has_warned)
        return;
    provider->has_warned = true;

    AUTO_FREE char *folder = state_folder("journal", &homeless);
    AUTO_FREE char *stamp = tool_state_stamp();
    struct unfinished unfinished = {.stamp = stamp};

    if (folder)
        backlog_peek(folder, provider->workspace, count_unfinished, &unfinished);
    warn_of(rpc, &unfinished);
}

const tako_intent *intents_find_create(struct provider *provider, const char *space,
                                       const char *name)
{
    const json_t *keys = creates_left(provider, space, name), *key;
    const tako_intent *latest = NULL;
    size_t i;

    json_array_foreach(keys, i, key)
        latest = journal_find(provider->client->journal, json_string_value(key)) ?: latest;
    return latest;
}

const tako_intent *intents_next_referrer(struct provider *provider, const tako_intent *previous,
                                         const char *uid)
{
    json_auto_t *reference = json_pack("{ss}", "resourceUid", uid);
    const tako_intent *intent = previous;

    while ((intent = tako_journal_next(provider->client, intent)))
        if (intent->change.action == TAKO_CREATE && intent->resource_uid &&
            json_holds(intent->change.spec, reference))
            break;
    return intent;
}

static void drop(struct provider *provider, const json_t *keys)
{
    const json_t *key;
    size_t i;

    json_array_foreach(keys, i, key)
        tako_journal_forget(provider->client, json_string_value(key));
}

void intents_drop_recorded(struct provider *provider, const tako_resource *resource)
{
    drop(provider, json_object_get(provider->left, resource->uid));
    drop(provider, creates_left(provider, resource->space, resource->name));
}

void intents_deliver(struct provider *provider, const tako_resource *resource, const char *key)
{
    drop(provider, json_object_get(provider->left, resource->uid));
    json_array_extend(provider->delivered, creates_left(provider, resource->space, resource->name));
    json_array_append_new(provider->delivered, json_string(key));
    free(provider->last_uid);
    provider->last_uid = xstrdup(resource->uid);
}

void intents_mark_delivered(struct provider *provider)
{
    AUTO_FREE char *stamp = tool_state_stamp();
    json_t *key;
    size_t i;

    if (!stamp || !provider->last_uid || tool_has_saved(provider->last_uid)) {
        drop(provider, provider->delivered);
        return;
    }
    json_array_foreach(provider->delivered, i, key)
        journal_delivered(provider->client->journal, json_string_value(key), stamp);
}
