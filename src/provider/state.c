#include "provider/state.h"

#include "provider/intents.h"
#include "provider/names.h"

#include <inttypes.h>

#define UNREAD "Cannot read the Resource"

int state_check_host(struct rpc *rpc, const struct values *state)
{
    if (provider_check_connected(rpc) < 0)
        return -1;

    const char *theirs = values_text(state, "host");
    const char *ours = tako_client_origin(rpc->provider->client);

    if (!theirs || streq(theirs, ours))
        return 0;
    return rpc_error(rpc, "", "The state belongs to another Host",
                     "This Resource is on %s, and the provider is set to %s. If the Host has only "
                     "moved, remove the Resource from the state and import it again.",
                     theirs, ours);
}

int state_fetch(tako_resource **out, struct rpc *rpc, const struct values *state)
{
    tako_client *client = rpc->provider->client;
    const char *uid = values_text(state, "uid");
    AUTO_RESOURCE resource = NULL;
    AUTO_FREE char *url = NULL;
    tako_error error;

    if (state_check_host(rpc, state) < 0 || values_form(&url, rpc, state) < 0)
        return -1;
    if (tako_resource_get(&resource, client, uid, &error) < 0) {
        if (error.code != TAKO_ENOTFOUND)
            return rpc_failed(rpc, UNREAD, &error, NULL);
        if (!values_text(state, "host"))
            return rpc_failed(rpc, UNREAD, &error,
                              "The state names no Host, so this may be the wrong one.");
        return provider_is_gone(rpc->provider, values_text(state, "space"), &error)
                   ? 0
                   : rpc_failed(rpc, UNREAD, &error,
                                "This token may not read its Space, so it may well exist.");
    }
    if (!streq(resource->uid, uid) || (url && !streq(resource->form, url)))
        return rpc_error(rpc, "", UNREAD,
                         "The state has %s of the Form %s, and the Host shows %s of the Form %s.",
                         uid, url ? url : "(none)", resource->uid, resource->form);
    intents_drop_recorded(rpc->provider, resource);
    *out = TAKE(resource);
    return 0;
}

void state_set_results(struct values *state, const struct rpc *rpc, const tako_resource *resource)
{
    values_set_text(state, "host", tako_client_origin(rpc->provider->client));
    values_set_text(state, "uid", resource->uid);
    values_set(state, "generation", json_object_get(resource->json, "generation"));
    values_set(state, "observed", resource->observed);
    values_set(state, "output", resource->output);
}

void state_set_all(struct values *state, const struct rpc *rpc, const tako_resource *resource)
{
    state_set_results(state, rpc, resource);
    values_set_text(state, "phase", json_get_text(resource->json, "phase"));
    values_set_text(state, "space", resource->space);
    values_set_text(state, "name", resource->name);
    values_set_text(state, "offering", resource->offering_id);
    if (!values_get(state, "form"))
        values_set_text(state, "form", resource->form);
}

int64_t state_generation(const struct values *state)
{
    return json_int(values_get(state, "generation"));
}

/* A Host may show a spec in a shape of its own, but changes none without a new generation. */
static bool spec_still_holds(struct rpc *rpc, const struct values *state,
                             const tako_resource *resource)
{
    const struct form *form = provider_form(rpc->provider, resource->form);
    json_auto_t *spec = spec_to_send(form, state);

    return spec_same(form, spec, resource->spec) ||
           (!form->is_described && state_generation(state) == resource->generation);
}

int resource_read(struct rpc *rpc)
{
    const ReadRequest *request = rpc->request;
    StateResponse *response = rpc->response;
    AUTO_RESOURCE resource = NULL;
    AUTO_VALUES state = {0};

    if (values_read(&state, rpc, &resource_block, request->state) < 0 ||
        state_fetch(&resource, rpc, &state) < 0)
        return -1;
    if (resource) {
        if (!spec_still_holds(rpc, &state, resource))
            values_set(&state, "spec", resource->spec);
        /* A change that the state has not seen may have brought other secrets. */
        if (state_generation(&state) != resource->generation)
            values_set(&state, "private_inputs_version", NULL);
        state_set_all(&state, rpc, resource);
        names_hold(rpc->provider, &state);
    } else {
        values_free(&state);
    }
    response->state = values_write(rpc, &state);
    return 0;
}

static int find_by_id(tako_resource **out, tako_client *client, const char *id, tako_error *error)
{
    const char *slash = strchr(id, '/');
    AUTO_FREE char *space = slash ? xstrndup(id, (size_t)(slash - id)) : NULL;

    return slash ? tako_resource_find(out, client, space, slash + 1, error)
                 : tako_resource_get(out, client, id, error);
}

int resource_import(struct rpc *rpc)
{
    const ImportRequest *request = rpc->request;
    ImportResponse *response = rpc->response;
    AUTO_VALUES state = values_new(&resource_block);
    AUTO_RESOURCE resource = NULL;
    AUTO_BUF resources = {0};
    tako_error error;

    if (provider_check_connected(rpc) < 0)
        return -1;
    if (find_by_id(&resource, rpc->provider->client, request->id, &error) < 0)
        return rpc_failed(rpc, "Cannot import", &error, "The id is a UID, or SPACE/NAME.");
    state_set_all(&state, rpc, resource);
    values_set(&state, "spec", resource->spec);

    Imported *imported = RPC_NEW(rpc, Imported, IMPORTED__INIT);

    imported->type = pool_text(&rpc->pool, resource_block.name);
    imported->state = values_write(rpc, &state);
    pointers_add(&resources, imported);
    response->resources = rpc_array(rpc, &response->n_resources, &resources);
    return 0;
}

/*
 * Version 0 is a state without a version, as a script writes it, and needs only `uid`. The tool
 * makes the attributes that it lacks null, and the first read fills them and binds it to the Host.
 */
int resource_upgrade(struct rpc *rpc)
{
    const UpgradeRequest *request = rpc->request;
    StateResponse *response = rpc->response;

    if (request->version > STATE_VERSION || !request->stored || !request->stored->json.len)
        return rpc_error(rpc, "", "Cannot read the state",
                         "It has schema version %" PRId64 ", and this provider reads those up to "
                         "%d, in JSON. Install the provider that wrote it, or a later one.",
                         request->version, STATE_VERSION);
    response->state = RPC_NEW(rpc, Value, VALUE__INIT);
    response->state->json = request->stored->json;
    return 0;
}
