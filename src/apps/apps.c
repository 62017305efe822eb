#include "apps/apps.h"

#include "apps/actors/actors.h"
#include "apps/artifacts/artifacts.h"
#include "apps/domains/acme.h"
#include "apps/duties.h"
#include "apps/egress.h"
#include "apps/items/items.h"
#include "apps/nodes/nodes.h"
#include "apps/sandbox.h"
#include "apps/traffic.h"
#include "apps/workflows/workflows.h"
#include "net/spool.h"
#include "targets/blobs.h"

struct apps apps;

/* Each runs on a fiber, and may be NULL. They start in this order, and stop in the other. */
static const struct {
    void (*start)(void);
    void (*stop)(void);
    /* A Form's id after a commit that changed one of its Resources, or 0 for anything at all. */
    void (*hear)(int64_t form); /* on any thread */
} parts[] = {
    {lease_start, lease_stop, lease_hear},
    {.stop = traffic_stop},
    {.stop = egress_stop},
    {.start = acme_start},
    {.start = collector_start, .stop = collector_stop},
    {.start = sweeper_start, .stop = sweeper_stop},
    {catalog_start, catalog_stop, catalog_hear},
    {.start = sandboxes_start, .stop = sandboxes_stop},
    {.hear = workflows_hear},
    {.stop = actors_stop, .hear = actors_hear},
    {duties_start, duties_stop, duties_hear},
    {.start = peers_start, .stop = peers_stop},
};

const json_t *apps_setting(const char *pointer)
{
    return json_pointer_get(apps.config, pointer);
}

int64_t apps_number(const char *pointer)
{
    return json_int(apps_setting(pointer));
}

int64_t apps_milliseconds(const char *pointer)
{
    return (int64_t)(json_number_value(apps_setting(pointer)) * 1000);
}

bool blobs_are_pinned(struct txn *txn)
{
    return store_blobs_are_pinned(txn) || blobs_are_awaited(apps.blobs);
}

static void hear(int64_t form)
{
    for (size_t i = 0; i < COUNT(parts); i++)
        if (parts[i].hear)
            parts[i].hear(form);
}

static void start_parts(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (parts[i].start)
            parts[i].start();
}

static void stop_parts(void *unused)
{
    (void)unused;
    fiber_shield(true);
    for (size_t i = COUNT(parts); i-- > 0;)
        if (parts[i].stop)
            parts[i].stop();
}

int apps_start(struct engine *engine, struct blobs *blobs, const json_t *config, int gateway_port,
               struct error *error)
{
    const char *folder = engine->store_options.folder;

    apps = (struct apps){
        .blobs = blobs,
        .folder = folder,
        .config = config,
        .gateway_port = gateway_port,
    };
    if (loop_start(error) < 0)
        return -1;
    apps.engine = engine;
    spools_use_folder(folder);
    engine->listener = hear;
    loop_call(start_parts, NULL);
    return 0;
}

void apps_stop(void)
{
    if (apps.engine) {
        loop_call(stop_parts, NULL);
        loop_stop();
    }
    blobs_close(TAKE(apps.blobs));
}
