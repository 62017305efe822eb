#include "forms/examples.h"

#include "base/embedded.h"
#include "base/file.h"
#include "engine/lane.h"

static int serve(struct engine *engine, const char *path, const struct behaviour *behaviour,
                 struct lane *lane, struct error *error)
{
    json_auto_t *descriptor = json_parse(embedded_find(host_files, path), 0, error);

    return descriptor ? form_serve(engine, descriptor, behaviour, lane, error) : -1;
}

int examples_serve(struct engine *engine, struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/greetings", engine->store_options.folder);
    bool shared = store_is_shared(engine->store);

    if (serve(engine, "forms/key-value-entry-1.0.0.json", &key_value_entry, NULL, error) < 0 ||
        (!shared && folder_create(folder, error) < 0))
        return -1;

    /* Any node may get the next call, so nodes that share a store keep the snapshots there. */
    struct snapshots snapshots =
        shared ? snapshots_in_store(engine->store)
               : snapshots_in_folder(pool_copy(&engine->pool, folder, strlen(folder)));
    return serve(engine, "forms/rendered-greeting-1.0.0.json", &rendered_greeting,
                 lane_open(engine, rendered_greeting_target(snapshots)), error);
}
