#include "takod/host.h"

#include "api/api.h"
#include "api/v1/v1.h"
#include "apps/domains/certificates.h"
#include "apps/nodes/folder.h"
#include "apps/nodes/nodes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/uri.h"
#include "forms/edge.h"
#include "forms/examples.h"
#include "gateway/gateway.h"
#include "net/tls.h"
#include "takod/drivers.h"
#include "takod/folder.h"
#include "takod/storage.h"
#include "targets/sql/database.h"

#include <netinet/in.h>
#include <sys/param.h>
#include <sys/resource.h>

/* Descriptors besides connections: the store's, and each call's pipes and files. */
enum {
    SPARE_DESCRIPTORS = 256,
    DESCRIPTORS_PER_CALL = 8,
    DESCRIPTORS_PER_VISIT = 4,
    DESCRIPTORS_PER_DATABASE = 3,
    HTTPS_PORT = 443
};

int host_open(struct host *host, const struct config *config, struct error *error)
{
    static const enum engine_mode modes[] = {
        [COMMAND_SERVE] = ENGINE_SERVE,
        [COMMAND_ADMIN_TOKEN] = ENGINE_NEW_ADMIN_TOKEN,
        [COMMAND_REPLACE_KEYS] = ENGINE_REPLACE_KEYS,
    };

    *host = (struct host){.config = config, .lock = -1};
    if ((config->command == COMMAND_SERVE && folder_create(config->data_folder, error) < 0) ||
        (host->lock = folder_lock(config->data_folder, error)) < 0 ||
        folder_check(config, error) < 0)
        return -1;
    folder_make_private(config->data_folder);
    host->engine =
        engine_open(config->data_folder, &config->settings, modes[config->command], error);
    return host->engine ? folder_record_store(config, error) : -1;
}

struct room {
    unsigned api, gateway;
};

/* Raises the limit on open files, and returns how many connections fit in it. */
static struct room connection_room(const struct config *config)
{
    rlim_t api = (rlim_t)config->settings.max_connections, spare = SPARE_DESCRIPTORS;
    rlim_t gateway = (rlim_t)apps_number("/gateway/maxConnections");
    rlim_t sockets = (rlim_t)apps_number("/actors/maxSockets");
    struct rlimit limit;

    for (size_t i = 0; i < config->driver_count; i++)
        spare += (rlim_t)config->drivers[i].concurrency * DESCRIPTORS_PER_CALL;
    spare += (rlim_t)apps_number("/databases/maxOpen") * DESCRIPTORS_PER_DATABASE;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur =
        MAX(limit.rlim_cur,
            MIN(api + gateway * DESCRIPTORS_PER_VISIT + sockets + spare, limit.rlim_max));
    setrlimit(RLIMIT_NOFILE, &limit);

    rlim_t left = limit.rlim_cur - MIN(spare, limit.rlim_cur / 2);
    struct room room = {.api = (unsigned)MIN(api, left / 2)};
    room.gateway = (unsigned)MIN(gateway, MAX((left - room.api) * 3 / 4, 1));
    if (room.api < api)
        log_warn("the limit on open files allows fewer connections than limits.maxConnections");
    return room;
}

static int open_tls(const struct config *config, struct error *error)
{
    const json_t *gateway = json_object_get(config->document, "gateway");
    AUTO_FREE char *wildcard = xasprintf("*.%s", json_get_text(gateway, "domain"));
    const char *names[] = {"localhost", "127.0.0.1", "::1", config->origin_host, NULL};

    return tls_open(
        &(struct tls_options){
            config->data_folder,
            .api = {names, config->tls_certificate, config->tls_key},
            .gateway = {(const char *[]){wildcard, NULL}, json_get_text(gateway, "certificate"),
                        json_get_text(gateway, "key")},
            .certificates = json_get_text(gateway, "certificates"),
            .gateway_is_stand_in = json_object_get(config->document, "acme") &&
                                   !json_object_get(gateway, "certificate") &&
                                   !is_in_domain(wildcard, "localhost"),
        },
        error);
}

static int listen_beside(const struct config *config, int wanted, int *port, struct error *error)
{
    struct sockaddr_storage address = config->listen;

    ((struct sockaddr_in *)&address)->sin_port = htons(wanted);
    return http_listen(&address, port, error);
}

/* An Endpoint's URL has no port, so 443 comes first. */
static int listen_for_gateway(const struct config *config, int api_port, int *port,
                              struct error *error)
{
    const char *domain = json_get_text(json_object_get(config->document, "gateway"), "domain");
    int fd;

    if (config->gateway.ss_family)
        return http_listen(&config->gateway, port, error);
    if (!((const struct sockaddr_in *)&config->listen)->sin_port)
        return listen_beside(config, 0, port, error);
    if ((fd = listen_beside(config, HTTPS_PORT, port, error)) >= 0 ||
        (fd = listen_beside(config, api_port + 1, port, error)) >= 0)
        return fd;
    /* On this machine, the CLI tells the port. Visitors from elsewhere would find nothing. */
    if (!is_in_domain(domain, "localhost"))
        return error_prefix(error, "the gateway has neither 443 nor the port after the API's, so "
                                   "give it one with --gateway");
    log_warn("the gateway takes a free port; fix one with --gateway", "error", error->message);
    return listen_beside(config, 0, port, error);
}

static int start_apps(struct host *host, int gateway_port, struct error *error)
{
    if (storage_enter_home(host->engine, host->config, error) < 0)
        return -1;

    struct blobs *blobs = storage_open_blobs(host->engine, host->config, error);
    return blobs ? apps_start(host->engine, blobs, host->config->document, gateway_port, error)
                 : -1;
}

int host_serve(struct host *host, struct error *error)
{
    const struct config *config = host->config;
    int port, gateway_port = 0;
    AUTO_FD listener = http_listen(&config->listen, &port, error);
    AUTO_FD gateway = listener < 0 ? -1 : listen_for_gateway(config, port, &gateway_port, error);

    host->engine->follow_v1 = v1_follow;
    if (gateway < 0 || open_tls(config, error) < 0 || start_apps(host, gateway_port, error) < 0 ||
        edge_forms_serve(host->engine, error) < 0)
        return -1;
    if (config->origin)
        host->origin = xstrdup(config->origin);
    else
        host->origin = port == HTTPS_PORT ? xstrdup("https://localhost")
                                          : xasprintf("https://localhost:%d", port);
    struct room room = connection_room(config);
    if (config->example_forms && examples_serve(host->engine, error) < 0)
        return -1;
    host->drivers = drivers_start(host->engine, config);
    host->api = api_new(host->engine, host->origin, is_loopback(config->origin_host ?: "::1"));

    struct http_options options = {
        .socket = listener,
        .max_connections = room.api,
        .idle_seconds = (unsigned)config->settings.idle_seconds,
        .handler = api_handler(host->api),
    };
    host->server = http_start(&options, error);
    if (!host->server)
        return -1;
    gateway_start(gateway, room.gateway);
    listener = gateway = -1;
    certificates_review();
    return 0;
}

void host_close(struct host *host)
{
    int64_t deadline = clock_steady() + host->config->settings.drain_seconds * 1000;

    if (host->server) {
        engine_pause(host->engine);
        http_drain(host->server, deadline);
        gateway_stop(deadline);
        engine_drain(host->engine, deadline);
        peers_drain();
    }
    db_stop_all();
    s3_stop_all();
    http_stop(host->server);
    if (host->engine)
        engine_cancel(host->engine);
    drivers_stop(host->drivers);
    if (host->engine)
        engine_halt(host->engine);
    apps_stop();
    home_leave(host->engine);
    engine_close(host->engine);
    api_free(host->api);
    tls_close();
    free(host->origin);
    close_pointer(&host->lock);
}
