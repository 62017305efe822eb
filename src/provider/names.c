#include "provider/names.h"

#include "provider/intents.h"

/* Returns whether it was there before. */
static bool remember(json_t *set, const char *space, const char *name)
{
    if (!space || !name)
        return false;

    AUTO_FREE char *key = xasprintf("%s/%s", space, name);
    size_t before = json_object_size(set);

    json_object_set(set, key, json_true());
    return json_object_size(set) == before;
}

void names_hold(struct provider *provider, const struct values *state)
{
    remember(provider->held, values_text(state, "space"), values_text(state, "name"));
}

int names_claim(struct rpc *rpc, const struct wish *wish)
{
    if (rpc->provider->is_destroying || !remember(rpc->provider->wished, wish->space, wish->name))
        return 0;
    return rpc_error(rpc, "/name", "Two Resources have one name",
                     "Another tako_resource is also named %s, and the Space %s can have only one. "
                     "Under count or for_each, make the index a part of the name.",
                     wish->name, wish->space);
}

static int is_named(json_t *item, void *space)
{
    return member_is(item, "name", space);
}

int names_check_space(struct rpc *rpc, const char *space)
{
    struct provider *provider = rpc->provider;
    tako_call call = {TAKO_INIT, .extension = true, .path = "/spaces"};

    /* Only Tako lists its Spaces. If it fails to, the apply will tell. */
    if (!provider->descriptors || json_object_get(provider->spaces, space))
        return 0;
    if (tako_call_list(provider->client, &call, is_named, (char *)space, NULL) == 0)
        return rpc_error(rpc, "/space", "No such Space",
                         "The Host has no Space %s, or none that this token has a grant in.",
                         space);
    return json_object_set(provider->spaces, space, json_true());
}

void names_warn_if_taken(struct rpc *rpc, const struct wish *wish)
{
    struct provider *provider = rpc->provider;
    AUTO_FREE char *key = xasprintf("%s/%s", wish->space, wish->name);
    AUTO_RESOURCE holder = NULL;

    if (json_object_get(provider->held, key) ||
        intents_find_create(provider, wish->space, wish->name) ||
        tako_resource_find(&holder, provider->client, wish->space, wish->name, NULL) < 0 ||
        json_object_get(provider->held, key)) /* as it may be by now */
        return;

    AUTO_FREE char *advice = names_import_advice(
        wish, "Unless that is destroyed first, the apply will fail. If only its block was "
              "renamed, say so with a moved block.");

    rpc_warning(rpc, "/name", "The name is taken", "The Host already has %s.\n\n%s", key, advice);
}

char *names_import_advice(const struct wish *wish, const char *reason)
{
    return xasprintf("%s To manage it here, import it:\n\n"
                     "  tofu import tako_resource.NAME %s/%s\n\n"
                     "with the address of this block, and terraform for tofu if you use that.",
                     reason, wish->space, wish->name);
}
