#include "provider/provider.h"

#include "client/settings.h"
#include "provider/fiber.h"
#include "provider/intents.h"
#include "provider/tool.h"
#include "provider/values.h"

#include <poll.h>

#define UNREACHABLE "Cannot use the Host"

/* The tool hands over its changes one by one. Together they share a sync, here and on the Host. */
enum {
    BATCH_MS = 3
};

static const char *advice_for(const tako_error *error)
{
    if (streq(error->problem, TAKO_UNTRUSTED))
        return "Give the Host's CA file in the provider's `ca`, or in TAKO_CA.";
    if (streq(error->problem, "unauthenticated"))
        return "Give a token in the provider's `token` or in TAKO_TOKEN, or run `tako login`.";
    return NULL;
}

static int open_client(struct rpc *rpc, const struct values *config)
{
    struct provider *provider = rpc->provider;
    struct settings settings = {values_text(config, "host"), values_text(config, "token"),
                                values_text(config, "ca"), values_text(config, "space")};
    tako_client_options options = {TAKO_INIT};
    AUTO_BUF token = {0};
    struct error unread;
    tako_error error;
    json_auto_t *saved = contexts_load(&unread);

    if (!saved)
        return rpc_error(rpc, "", UNREACHABLE, "%s", unread.message);
    if (values_duration(&options.retry_ms, rpc, config, "/retry_for") < 0)
        return -1;
    settings_complete(&settings, saved, NULL);
    if (!settings.host)
        return rpc_error(rpc, "", "No Host is chosen",
                         "Set the provider's `host` or TAKO_HOST, or run `tako login`.");
    token_put(&token, settings.token ? settings.token : "");
    options.host = settings.host;
    options.token = token.ptr;
    options.ca_file = settings.ca;
    if (check_name("a Space", settings.space, &error) < 0 ||
        tako_client_new(&provider->client, &options, &error) < 0)
        return rpc_failed(rpc, "Invalid provider setting", &error, NULL);
    provider->client->wait = fiber_wait;
    provider->client->reached = options.retry_ms != 0; /* who sets it awaits a Host that is down */
    provider->client->batch_ms = BATCH_MS;
    provider->space = xstrdup(settings.space);
    return 0;
}

int provider_configure(struct rpc *rpc)
{
    const ConfigRequest *request = rpc->request;
    struct provider *provider = rpc->provider;
    AUTO_VALUES config = {0};
    tako_error error;

    if (provider->client)
        return rpc_error(rpc, "", UNREACHABLE, "The provider is already configured.");
    if (values_read(&config, rpc, &provider_block, request->config) < 0)
        return -1;
    /* Until the apply, only creates can be planned. A default must not stand in meanwhile. */
    if (!values_are_known(&config))
        return 0;
    if (open_client(rpc, &config) < 0)
        return -1;
    if (forms_describe(&provider->descriptors, provider->client, &error) < 0)
        return rpc_failed(rpc, UNREACHABLE, &error, advice_for(&error));
    forms_free(&provider->forms);
    return intents_open(rpc);
}

int provider_check_connected(struct rpc *rpc)
{
    if (rpc->provider->client)
        return 0;
    return rpc_error(rpc, "", UNREACHABLE,
                     "The provider's settings are not known yet. First apply what they depend on, "
                     "with -target.");
}

bool provider_is_gone(struct provider *provider, const char *space, const tako_error *error)
{
    const json_t *caller = provider->client->caller;

    return error->code == TAKO_ENOTFOUND &&
           (streq(error->problem, "gone") || !json_is_object(caller) ||
            caller_may_read(caller, space));
}

int provider_stop(struct rpc *rpc)
{
    provider_cancel(rpc->provider);
    return 0;
}

int provider_shut_down(struct rpc *rpc)
{
    intents_mark_delivered(rpc->provider);
    return 0;
}

bool provider_turn(int socket, void *context)
{
    const struct provider *provider = context;

    if (provider->client)
        return loop_turn(provider->client, socket);
    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1) > 0;
}

void provider_cancel(void *context)
{
    const struct provider *provider = context;

    if (provider->client)
        tako_client_cancel(provider->client);
}

struct provider provider_new(void)
{
    return (struct provider){
        .is_destroying = tool_is_destroying(),
        .offerings = json_object(),
        .spaces = json_object(),
        .held = json_object(),
        .wished = json_object(),
        .workspace = tool_workspace(),
        .left = json_object(),
        .delivered = json_array(),
    };
}

void provider_end(struct provider *provider)
{
    tako_client_free(provider->client);
    forms_free(&provider->forms);
    json_decref(provider->descriptors);
    json_decref(provider->offerings);
    json_decref(provider->spaces);
    json_decref(provider->held);
    json_decref(provider->wished);
    json_decref(provider->left);
    json_decref(provider->delivered);
    free(provider->last_uid);
    free(provider->workspace);
    free(provider->space);
}

struct form *provider_form(struct provider *provider, const char *url)
{
    return known_form(&provider->forms, provider->descriptors, url);
}

int provider_check_support(struct rpc *rpc, struct form *form)
{
    tako_error error;

    if (form_ask_support(form, rpc->provider->client, &error) < 0)
        return rpc_failed(rpc, UNREACHABLE, &error, advice_for(&error));
    if (form->support.supported)
        return 0;
    return rpc_error(rpc, "/form", "Unsupported Form",
                     "This Host does not support %s. `tako forms` lists those that it does.",
                     form->url);
}

int provider_offering(const json_t **out, struct rpc *rpc, const char *form, const char *space,
                      const char *wanted)
{
    struct provider *provider = rpc->provider;
    AUTO_FREE char *key = xasprintf("%s %s %s", space, form, wanted ? wanted : "");
    json_auto_t *found = NULL;
    tako_error error;

    if (!json_object_get(provider->offerings, key) &&
        offering_find(&found, provider->client, form, space, wanted, &error) < 0)
        return rpc_error(rpc, "/offering", "Cannot choose an Offering", "%s", error.message);
    /* Another call may have chosen meanwhile, and lent its choice. */
    if (found && !json_object_get(provider->offerings, key))
        json_object_set(provider->offerings, key, found);
    *out = json_object_get(provider->offerings, key);
    return 0;
}
