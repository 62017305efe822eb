/* All of this node's sandboxes: how many may run, and ending those of a Version or of the Host. */
#include "apps/logs.h"
#include "apps/sandbox/parts.h"

enum {
    PLACE_MILLISECONDS = 10000, /* how long a start waits for a process to become idle */
    RETRY_MILLISECONDS = 20,
    LAST_WORK_MILLISECONDS = 5000, /* what waitUntil gets when the Host stops */
};

/* Only the loop changes `all`, so it needs the mutex only to do that. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, sandbox) all;
static struct waiters for_removal, for_place;
static int64_t places_taken;
static bool is_open;

struct sandboxes *sandboxes_of(struct version *version)
{
    if (!version->sandboxes)
        version->sandboxes = pool_copy(&version->pool, &(struct sandboxes){.retire_at = NEVER},
                                       sizeof(struct sandboxes));
    return version->sandboxes;
}

void registry_add(struct sandbox *sandbox)
{
    worker_log_hold(sandbox->version);
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&all, sandbox, link);
    pthread_mutex_unlock(&mutex);
    if (!is_open)
        sandbox_end(sandbox, NULL);
}

void registry_remove(struct sandbox *sandbox)
{
    pthread_mutex_lock(&mutex);
    LIST_REMOVE(sandbox, link);
    pthread_mutex_unlock(&mutex);
    worker_log_release(sandbox->version);
    waiters_wake_all(&for_removal);
}

uint64_t sandbox_number(const struct sandbox *sandbox)
{
    return sandbox->child.number;
}

struct sandbox *sandbox_find(uint64_t number)
{
    struct sandbox *sandbox;

    LIST_FOREACH(sandbox, &all, link)
        if ((sandbox->state == RUNNING || sandbox->state == ENDING) && sandbox->child.pid &&
            sandbox_number(sandbox) == number)
            return sandbox;
    return NULL;
}

bool sandbox_is_idle(struct sandbox *sandbox)
{
    if (sandbox->invocation_count > 0)
        return false;
    if (sandbox->state == RUNNING)
        output_catch_up(sandbox);
    return !sandbox->working;
}

/* Makes room for one, unless as many are on their way out as there are starts that wait. */
static void evict(void)
{
    struct sandbox *sandbox, *oldest = NULL;
    int wanted = 0;

    LIST_FOREACH(sandbox, &all, link) {
        wanted += sandbox->state == STARTING && !sandbox->has_place && !sandbox->is_trial;
        wanted -= sandbox->state == ENDING && sandbox->has_place;
        if (sandbox->state == RUNNING && sandbox->has_place &&
            (!oldest || sandbox->used_at < oldest->used_at) && sandbox_is_idle(sandbox))
            oldest = sandbox;
    }
    if (oldest && wanted > 0)
        sandbox_end(oldest, NULL);
}

bool registry_take_place(struct sandbox *sandbox)
{
    int64_t deadline = clock_steady() + PLACE_MILLISECONDS;

    /* A trial is short, and a full Host must still take the code that would relieve it. */
    while (sandbox->state == STARTING && !sandbox->is_trial && !sandbox->has_place) {
        if (places_taken < apps_number("/workers/maxProcesses")) {
            sandbox->has_place = true;
            places_taken++;
        } else if (clock_steady() >= deadline) {
            sandbox_end(sandbox, "no process can start while all are busy (workers.maxProcesses)");
        } else {
            evict();
            waiters_wait(&for_place, clock_steady() + RETRY_MILLISECONDS);
        }
    }
    return sandbox->state == STARTING;
}

void registry_leave_place(struct sandbox *sandbox)
{
    places_taken -= sandbox->has_place;
    sandbox->has_place = false;
    waiters_wake_one(&for_place);
}

/* By UID, since the catalog may have loaded a Version anew. NULL stands for every Version. */
static bool is_of(const struct sandbox *sandbox, const char *uid)
{
    return !uid || streq(sandbox->version->uid, uid);
}

void version_retire(struct version *version, int64_t deadline)
{
    struct sandbox *sandbox;

    sandboxes_of(version)->retire_at = deadline;
    LIST_FOREACH(sandbox, &all, link)
        if (sandbox->version == version && sandbox->state == RUNNING)
            fiber_wake(sandbox->supervisor);
}

static void halt(const char *uid, const char *reason)
{
    bool was_shielded = fiber_shield(true);

    for (bool any = true; any;) {
        struct sandbox *sandbox;

        any = false;
        LIST_FOREACH(sandbox, &all, link) {
            if (is_of(sandbox, uid)) {
                sandbox_cancel(sandbox, reason);
                any = true;
            }
        }
        if (any)
            waiters_wait(&for_removal, NEVER);
    }
    fiber_shield(was_shielded);
}

void version_halt(struct version *version)
{
    sandboxes_of(version)->retire_at = clock_steady();
    halt(version->uid, "the Version was taken out of service before its work had ended");
    version->sandboxes = NULL;
}

bool version_is_busy(const char *uid)
{
    const struct sandbox *sandbox;
    bool is_busy = false;

    pthread_mutex_lock(&mutex);
    LIST_FOREACH(sandbox, &all, link)
        is_busy |= is_of(sandbox, uid) && !sandbox->is_trial &&
                   (sandbox->invocation_count > 0 || sandbox->working);
    pthread_mutex_unlock(&mutex);
    return is_busy;
}

void sandboxes_halt(const char *reason)
{
    halt(NULL, reason);
}

void sandboxes_start(void)
{
    is_open = true;
}

static bool is_any_working(void)
{
    struct sandbox *sandbox;

    LIST_FOREACH(sandbox, &all, link)
        if (!sandbox_is_idle(sandbox) && sandbox->working)
            return true;
    return false;
}

void sandboxes_stop(void)
{
    int64_t deadline = clock_steady() + LAST_WORK_MILLISECONDS;

    while (is_any_working() && clock_steady() < deadline && fiber_sleep(RETRY_MILLISECONDS))
        ;
    is_open = false;
    halt(NULL, "the Host stopped before the Version's work had ended");
    launcher_stop();
    logs_clear();
}
