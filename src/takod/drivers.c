#include "takod/drivers.h"

#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "engine/forms.h"
#include "engine/lane.h"
#include "targets/process_record.h"

#include <sys/param.h>

enum {
    START_MILLISECONDS = 4000,
    FIRST_PAUSE_MILLISECONDS = 1000,
    LONGEST_PAUSE_MILLISECONDS = 30000
};

struct loader {
    struct engine *engine;
    struct target *driver;
    struct lane *lane;
    pthread_t thread;
    struct bell tried, stop;
};

struct drivers {
    size_t count;
    struct loader loaders[];
};

static bool is_serving(const struct loader *loader, const json_t *descriptor)
{
    const char *url = json_get_text(descriptor, "url");
    const struct form *form = url ? form_by_url(loader->engine, url) : NULL;

    return form && form->lane == loader->lane;
}

/* Returns whether all of its Forms are served. One that is refused holds back no other. */
static bool load(struct loader *loader)
{
    const char *name = loader->driver->name;
    struct error error;
    json_auto_t *descriptors = driver_describe(loader->driver, &error);
    bool complete = descriptors != NULL;
    json_t *entry;
    size_t i;

    if (descriptors && json_array_size(descriptors) == 0)
        log_warn("a driver describes no Form", "driver", name);
    if (!descriptors)
        log_error("a driver is missing or broken", "driver", name, "error", error.message);
    json_array_foreach(descriptors, i, entry) {
        json_auto_t *descriptor = json_object_get(entry, "formRef")
                                      ? v1_driver_descriptor(entry, &error)
                                      : json_incref(entry);
        const char *url = json_get_text(descriptor, "url");

        if (is_serving(loader, descriptor))
            continue;
        if (descriptor && form_serve(loader->engine, descriptor, NULL, loader->lane, &error) == 0) {
            log_info("serving a driver's Form", "driver", name, "form", url);
        } else {
            log_error("refused a driver's Form", "driver", name, "form", url, "error",
                      error.message);
            complete = false;
        }
    }
    return complete;
}

static void *load_until_complete(void *argument)
{
    struct loader *loader = argument;

    for (int64_t pause = FIRST_PAUSE_MILLISECONDS; !load(loader);
         pause = MIN(pause * 2, LONGEST_PAUSE_MILLISECONDS)) {
        bell_close(&loader->tried);
        if (!bell_wait(&loader->stop, pause))
            return NULL;
    }
    loader->engine->absent_drivers--;
    bell_close(&loader->tried);
    return NULL;
}

struct drivers *drivers_start(struct engine *engine, const struct config *config)
{
    AUTO_FREE char *run_folder = xasprintf("%s/run", config->data_folder);
    struct drivers *drivers =
        xmalloc(sizeof *drivers + config->driver_count * sizeof(struct loader));
    int64_t deadline = clock_steady() + START_MILLISECONDS;

    records_sweep(run_folder);
    drivers->count = config->driver_count;
    engine->absent_drivers = (int)drivers->count;
    for (size_t i = 0; i < drivers->count; i++) {
        struct loader *loader = &drivers->loaders[i];
        struct driver_options options = config->drivers[i];

        options.run_folder = run_folder;
        *loader =
            (struct loader){engine, driver_new(&options), .tried = BELL_INIT, .stop = BELL_INIT};
        loader->lane = lane_open(engine, loader->driver);
        loader->thread = thread_start("loader", load_until_complete, loader);
    }
    for (size_t i = 0; i < drivers->count; i++)
        bell_wait(&drivers->loaders[i].tried, deadline - clock_steady());
    forms_warn_unserved(engine);
    return drivers;
}

void drivers_stop(struct drivers *drivers)
{
    if (!drivers)
        return;
    for (size_t i = 0; i < drivers->count; i++)
        bell_close(&drivers->loaders[i].stop);
    for (size_t i = 0; i < drivers->count; i++)
        pthread_join(drivers->loaders[i].thread, NULL);
    free(drivers);
}
