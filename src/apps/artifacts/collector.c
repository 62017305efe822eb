#include "apps/apps.h"
#include "apps/artifacts/artifacts.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/artifacts.h"

#include <sys/param.h>

enum {
    BATCH = 128, /* in a commit, so that requests are not held up */
    CLAIM_MILLISECONDS = 60000,
    SHORTEST_PAUSE_MILLISECONDS = 250, /* so that uploads which expire together share a commit */
    RETRY_MILLISECONDS = 1000
};

static struct {
    pthread_t thread;
    struct bell bell;
    bool started;
    int64_t planned; /* its next pass; for the store's writer alone */
} collector;

struct pass {
    bool first;
    json_t *claimed, *removed; /* arrays of digests */
    int64_t until, due;
};

void collector_expect(int64_t due)
{
    if (due < collector.planned) {
        collector.planned = due;
        bell_ring(&collector.bell);
    }
}

static void plan(struct txn *txn, void *context)
{
    struct pass *pass = context;
    int64_t now = clock_now();

    if (pass->first && !store_is_shared(apps.engine->store))
        store_unclaim_removals(txn);
    for (size_t i = 0; i < json_array_size(pass->removed); i++)
        store_end_removal(txn, json_string_value(json_array_get(pass->removed, i)), pass->until);
    store_expire_uploads(txn, now, BATCH);
    pass->until = now + CLAIM_MILLISECONDS;
    if (blobs_are_pinned(txn)) {
        collector.planned = pass->due = now + RETRY_MILLISECONDS;
        return;
    }
    pass->claimed = store_claim_removals(txn, now, pass->until, BATCH);
    collector.planned = pass->due = store_next_collection(txn);
}

/* What is left is claimed again later. Half of the claim is a margin for stalls and clocks. */
static void remove_claimed(struct pass *pass)
{
    struct error error;
    json_t *digest;
    size_t i;

    json_array_foreach(pass->claimed, i, digest) {
        if (clock_now() > pass->until - CLAIM_MILLISECONDS / 2)
            return;
        if (artifact_remove(apps.blobs, json_string_value(digest), &error) == 0)
            json_array_append(pass->removed, digest);
        else
            log_warn("cannot remove an artifact's file", "error", error.message);
    }
}

/* Returns the pause until the next pass. */
static int64_t collect(struct pass *pass)
{
    AUTO_POOL pool = {0};
    bool planned = store_write(apps.engine->store, &pool, plan, pass) == STORE_OK;

    json_array_clear(pass->removed);
    if (planned)
        remove_claimed(pass);
    json_decref(TAKE(pass->claimed));
    if (!planned)
        return RETRY_MILLISECONDS;
    pass->first = false;
    if (json_array_size(pass->removed) > 0)
        return 0;
    if (pass->due == NEVER)
        return NEVER;
    int64_t pause = pass->due - clock_now();
    return pause <= 0 ? 0 : MAX(pause, SHORTEST_PAUSE_MILLISECONDS);
}

static void *collect_forever(void *unused)
{
    json_auto_t *removed = json_array();
    struct pass pass = {.first = true, .removed = removed};

    for (int64_t pause = 0; bell_wait(&collector.bell, pause);)
        pause = collect(&pass);
    return unused;
}

void collector_start(void)
{
    collector.bell = BELL_INIT;
    collector.thread = thread_start("collector", collect_forever, NULL);
    collector.started = true;
}

/* A removal on another node needs the loop, so the loop may not wait for one. */
static void join(void *unused)
{
    (void)unused;
    pthread_join(collector.thread, NULL);
}

void collector_stop(void)
{
    if (!collector.started)
        return;
    bell_close(&collector.bell);
    offload(join, NULL);
}
