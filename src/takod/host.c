#include "takod/host.h"

#include "api/api.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "forms/examples.h"
#include "http/tls.h"
#include "takod/drivers.h"
#include "takod/folder.h"
#include "takod/maintenance.h"

#include <sys/param.h>
#include <sys/resource.h>

/* Descriptors besides connections: the store's, and each call's pipes and files. */
enum {
    SPARE_DESCRIPTORS = 256,
    DESCRIPTORS_PER_CALL = 8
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
        restore_refuse_unfinished(config->data_folder, error) < 0 ||
        store_choice_check(config, error) < 0)
        return -1;
    folder_make_private(config->data_folder);
    host->engine =
        engine_open(config->data_folder, &config->settings, modes[config->command], error);
    return host->engine ? store_choice_record(config, error) : -1;
}

/* Raises the limit on open files, and returns how many connections fit in it. */
static unsigned connection_room(const struct config *config)
{
    rlim_t wanted = (rlim_t)config->settings.max_connections, spare = SPARE_DESCRIPTORS;
    struct rlimit limit;

    for (size_t i = 0; i < config->driver_count; i++)
        spare += (rlim_t)config->drivers[i].concurrency * DESCRIPTORS_PER_CALL;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(wanted + spare, limit.rlim_max));
    setrlimit(RLIMIT_NOFILE, &limit);

    rlim_t room = MIN(wanted, limit.rlim_cur - MIN(spare, limit.rlim_cur / 2));
    if (room < wanted)
        log_warn("the limit on open files allows fewer connections than limits.maxConnections");
    return (unsigned)room;
}

static int open_tls(const struct config *config, struct error *error)
{
    const char *names[] = {"localhost", "127.0.0.1", "::1", config->origin_host, NULL};

    return tls_open(
        &(struct tls_options){config->data_folder, names, config->tls_certificate, config->tls_key},
        error);
}

int host_serve(struct host *host, struct error *error)
{
    const struct config *config = host->config;
    int port;
    AUTO_FD listener = http_listen(&config->listen, &port, error);

    if (listener < 0 || open_tls(config, error) < 0)
        return -1;
    if (config->origin)
        host->origin = xstrdup(config->origin);
    else
        host->origin =
            port == 443 ? xstrdup("https://localhost") : xasprintf("https://localhost:%d", port);
    unsigned max_connections = connection_room(config);
    if (config->example_forms && examples_serve(host->engine, error) < 0)
        return -1;
    host->drivers = drivers_start(host->engine, config);
    host->api = api_new(host->engine, host->origin);

    struct http_options options = {
        .socket = listener,
        .max_connections = max_connections,
        .idle_seconds = (unsigned)config->settings.idle_seconds,
        .handler = api_handler(host->api),
    };
    host->server = http_start(&options, error);
    if (!host->server)
        return -1;
    listener = -1;
    return 0;
}

void host_close(struct host *host)
{
    int64_t deadline = clock_steady() + host->config->settings.drain_seconds * 1000;

    if (host->server) {
        engine_pause(host->engine);
        http_drain(host->server, deadline);
        engine_drain(host->engine, deadline);
    }
    http_stop(host->server);
    if (host->engine)
        engine_cancel(host->engine);
    drivers_stop(host->drivers);
    engine_close(host->engine);
    api_free(host->api);
    tls_close();
    free(host->origin);
    close_pointer(&host->lock);
}
