#include "engine/observer.h"

#include "base/id.h"
#include "base/thread.h"
#include "engine/dispatch.h"
#include "engine/lane.h"

#include <stdio.h>

struct observer {
    struct engine *engine;
    struct lane *lane;
    struct target *target;
    pthread_t thread;
    struct bell bell;
    char uid[ID_LENGTH + 1]; /* the last one seen; empty between passes over a Form */
    bool found;
};

static bool note_uid(const struct resource_view *view, void *context)
{
    struct observer *observer = context;

    snprintf(observer->uid, sizeof observer->uid, "%.*s", (int)view->uid.len, view->uid.ptr);
    observer->found = true;
    return false;
}

/* Observes the Form's next Resource. False if there is none. */
static bool observe_next(struct observer *observer, const struct form *form)
{
    struct store *store = observer->engine->store;
    struct resource_filter filter = {.form = form->id, .span = {observer->uid, 1}};
    AUTO_POOL pool = {0};
    struct txn *txn = store_read_begin(store, &pool);

    observer->found = false;
    store_list_resources(txn, &filter, note_uid, observer);

    struct step *step = observer->found ? step_observe(observer->engine, txn, observer->uid) : NULL;
    if (store_read_end(store, txn) == STORE_OK && step) {
        step_call(step, observer->target);
        step_record(step);
    }
    step_free(step);
    return observer->found;
}

static void *observe_forever(void *argument)
{
    struct observer *observer = argument;
    const struct settings *settings = observer->engine->settings;
    int64_t pause = (999 + settings->observations_per_second) / settings->observations_per_second;

    while (bell_wait(&observer->bell, settings->observation_interval_seconds * 1000)) {
        for (const struct form *form = NULL; (form = lane_next_form(observer->lane, form));) {
            observer->uid[0] = '\0';
            while (!form->behaviour->never_drifts && observe_next(observer, form))
                if (!bell_wait(&observer->bell, pause))
                    return NULL;
        }
    }
    return NULL;
}

struct observer *observer_start(struct engine *engine, struct lane *lane, struct target *target)
{
    struct observer *observer = xmalloc(sizeof *observer);

    *observer =
        (struct observer){.engine = engine, .lane = lane, .target = target, .bell = BELL_INIT};
    observer->thread = thread_start("observer", observe_forever, observer);
    return observer;
}

void observer_stop(struct observer *observer)
{
    bell_close(&observer->bell);
    pthread_join(observer->thread, NULL);
    free(observer);
}
