#include "provider/data.h"

#include "base/file.h"
#include "client/forms.h"
#include "provider/provider.h"
#include "provider/state.h"

static const char *space_of(const struct rpc *rpc, const struct values *values)
{
    return values_text(values, "space") ?: rpc->provider->space;
}

static int check_form_and_space(struct rpc *rpc, const struct values *config)
{
    AUTO_FREE char *url = NULL;

    return values_form(&url, rpc, config) | values_check_name(rpc, config, "space");
}

static int check_resource(struct rpc *rpc, const struct values *config)
{
    const json_t *uid = values_get(config, "uid"), *name = values_get(config, "name");

    if (!uid == !name && !is_unknown(uid) && !is_unknown(name))
        return rpc_error(rpc, "", "Which Resource?", "Give either uid or name.");
    return check_form_and_space(rpc, config) | values_check_name(rpc, config, "uid") |
           values_check_name(rpc, config, "name");
}

static int read_resource(struct rpc *rpc, struct values *values)
{
    tako_client *client = rpc->provider->client;
    const char *uid = values_text(values, "uid"), *space = values_text(values, "space");
    AUTO_RESOURCE resource = NULL;
    AUTO_FREE char *url = NULL;
    tako_error error;
    int code = uid ? tako_resource_get(&resource, client, uid, &error)
                   : tako_resource_find(&resource, client, space_of(rpc, values),
                                        values_text(values, "name"), &error);

    if (code < 0)
        return rpc_error(rpc, uid ? "/uid" : "/name", "Cannot read the Resource", "%s",
                         error.message);
    if (values_form(&url, rpc, values) == 0 && url && !streq(url, resource->form))
        return rpc_error(rpc, "/form", "Another Form", "The Resource is a %s.", resource->form);
    if (space && !streq(space, resource->space))
        return rpc_error(rpc, "/space", "Another Space", "The Resource is in %s.", resource->space);
    state_set_all(values, rpc, resource);
    values_set(values, "spec", resource->spec);
    return 0;
}

static int add_offering(json_t *item, void *offerings)
{
    return json_array_append_new(
        offerings, json_pack("{ss? ss? ss? ss? ss?}", "id", json_get_text(item, "id"), "revision",
                             json_get_text(item, "revision"), "label", json_get_text(item, "label"),
                             "description", json_get_text(item, "description"), "terms_url",
                             json_get_text(item, "termsUrl")));
}

static int read_offerings(struct rpc *rpc, struct values *values)
{
    tako_client *client = rpc->provider->client;
    json_auto_t *offerings = json_array();
    AUTO_FREE char *url = NULL;
    tako_error error;

    if (values_form(&url, rpc, values) < 0)
        return -1;
    values_set_text(values, "space", space_of(rpc, values));
    if (client->discovery.offerings && tako_offering_list(client, url, values_text(values, "space"),
                                                          add_offering, offerings, &error) < 0)
        return rpc_failed(rpc, "Cannot list the Offerings", &error, NULL);
    values_set(values, "offerings", offerings);
    return 0;
}

static int check_artifact(struct rpc *rpc, const struct values *config)
{
    const json_t *paths = values_get(config, "paths");
    AUTO_FREE char *url = NULL;

    if (values_form(&url, rpc, config) < 0)
        return -1;
    if (url && !tako_form_takes_artifact(url))
        return rpc_error(rpc, "/form", "Invalid value",
                         "form must be a WorkerBundle, StaticAssetBundle or SQLiteMigrationSet");
    for (size_t i = 0; i < json_array_size(paths); i++) {
        struct str path = json_str(json_array_get(paths, i));

        if (!path.ptr || strlen(path.ptr) < path.len)
            return rpc_error(rpc, "/paths", "Invalid value",
                             "a path must not be null, or hold NUL");
    }
    return values_check_name(rpc, config, "space");
}

static int hash_folder(tako_artifact **out, const struct values *values, tako_error *error)
{
    const json_t *given = values_get(values, "paths");
    AUTO_FREE const char **paths = xcalloc(json_array_size(given) + 1, sizeof *paths);
    AUTO_FREE char *url = form_expand(values_text(values, "form"));
    tako_artifact_source source = {
        TAKO_INIT,
        .form = url,
        .folder = values_text(values, "folder"),
        .paths = given ? paths : NULL,
        .entrypoint = values_text(values, "entrypoint"),
    };

    for (size_t i = 0; i < json_array_size(given); i++)
        paths[i] = json_string_value(json_array_get(given, i));
    return tako_artifact_read(out, &source, error);
}

static int read_artifact(struct rpc *rpc, struct values *values)
{
    static const char summary[] = "Cannot upload the folder";
    tako_artifact *artifact;
    tako_error error;

    /* A plan may be saved under any name, and holds the variables' values. */
    if (!values_get(values, "paths") && folder_contains(values_text(values, "folder"), "."))
        return rpc_error(
            rpc, "/folder", summary,
            "It holds the module's state, variables and plans, which may have secrets. "
            "Move the files to a folder of their own, or list them in `paths`.");
    if (hash_folder(&artifact, values, &error) < 0)
        return rpc_error(rpc, "/folder", summary, "%s", error.message);
    values_set_text(values, "space", space_of(rpc, values));
    values_set(values, "artifact", (json_t *)tako_artifact_spec(artifact));

    int code = tako_artifact_upload(rpc->provider->client, values_text(values, "space"),
                                    (const tako_artifact *[]){artifact}, 1, &error);

    tako_artifact_free(artifact);
    if (code < 0 && !streq(error.problem, "forbidden"))
        return rpc_failed(rpc, summary, &error, NULL);
    if (code < 0) /* a token that only reads is enough for a plan */
        rpc_warning(rpc, "/folder", summary,
                    "%s\n\nIf its files have changed, an apply needs a "
                    "plan that was made with a token that may write.",
                    error.message);
    return 0;
}

const struct data_source data_sources[] = {
    {&resource_data_block, check_resource, read_resource},
    {&offerings_data_block, check_form_and_space, read_offerings},
    {&artifact_data_block, check_artifact, read_artifact},
    {0},
};

/* NULL once an error is reported. */
static const struct data_source *read_config(struct values *out, struct rpc *rpc)
{
    const ConfigRequest *request = rpc->request;
    const struct data_source *source = data_sources;

    while (source->block && !streq(source->block->name, request->type))
        source++;
    if (!source->block)
        rpc_error(rpc, "", "Unknown data source", "There is no %s.", request->type);
    else if (values_read(out, rpc, source->block, request->config) == 0 &&
             source->check(rpc, out) == 0)
        return source;
    return NULL;
}

int data_validate(struct rpc *rpc)
{
    AUTO_VALUES config = {0};

    return read_config(&config, rpc) ? 0 : -1;
}

int data_read(struct rpc *rpc)
{
    StateResponse *response = rpc->response;
    AUTO_VALUES values = {0};
    const struct data_source *source = read_config(&values, rpc);

    if (!source || provider_check_connected(rpc) < 0 || source->read(rpc, &values) < 0)
        return -1;
    response->state = values_write(rpc, &values);
    return 0;
}
