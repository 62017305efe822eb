/*
 * The life of one process, as a fiber of its own.
 *
 * 1. `state` only moves forward. Anyone may move it to ENDING; the supervisor makes the other
 * moves.
 * 2. GONE means that the process has ended. Its calls on bindings end next, and only then does it
 *    leave the registry.
 * 3. It is watched only while it has work or uses CPU. Otherwise nothing runs until its idle time
 *    is over.
 */
#include "apps/binding.h"
#include "apps/logs.h"
#include "apps/sandbox/parts.h"

#include <unistd.h>

#define LIMIT_EXCEEDED "limit_exceeded"

enum {
    LOOK_MILLISECONDS = 250,
    START_MILLISECONDS = 120000, /* for a start that is stuck without using CPU */
    STABLE_MILLISECONDS = 10000, /* after so long, a crash counts as the first */
    FIRST_DELAY_MILLISECONDS = 100,
    MAX_DOUBLINGS = 6,
    MAX_CALLBACKS = 1024,
};

static void move(struct sandbox *sandbox, enum sandbox_state state)
{
    struct sandbox **shared = &sandbox->version->sandboxes->shared[sandbox->role];

    if (state >= ENDING && *shared == sandbox)
        *shared = NULL;
    sandbox->state = state;
    waiters_wake_all(&sandbox->changed);
}

void sandbox_end(struct sandbox *sandbox, const char *reason)
{
    if (sandbox->state >= ENDING)
        return;
    if (reason) {
        worker_alert(sandbox->version, reason);
        fault_set(&sandbox->fault, LIMIT_EXCEEDED, "%s", reason);
    } else {
        fault_set(&sandbox->fault, SANDBOX_UNAVAILABLE, "the Version's process was stopped");
    }
    move(sandbox, ENDING);
    fiber_wake(sandbox->supervisor);
}

bool sandbox_met_limit(const struct sandbox *sandbox)
{
    return sandbox->fault.code && streq(sandbox->fault.code, LIMIT_EXCEEDED);
}

void sandbox_kill(struct sandbox *sandbox, const char *reason)
{
    bool was_shielded = fiber_shield(true);

    sandbox->references++;
    sandbox_end(sandbox, reason);
    while (sandbox->state != GONE)
        waiters_wait(&sandbox->changed, NEVER);
    sandbox_release(sandbox);
    fiber_shield(was_shielded);
}

static int64_t retire_at(const struct sandbox *sandbox)
{
    const struct version *version = sandbox->version;

    return version->selected || sandbox->is_trial ? NEVER : version->sandboxes->retire_at;
}

void sandbox_note_use(struct sandbox *sandbox)
{
    sandbox->used_at = clock_steady();
    if (sandbox->dozing || (sandbox->state == RUNNING && retire_at(sandbox) != NEVER))
        fiber_wake(sandbox->supervisor);
}

struct configuring {
    struct sandbox *sandbox;
    struct fault fault;
    int fd;
};

static void configure(void *argument)
{
    struct configuring *job = argument;

    job->fd = config_write(job->sandbox->version, !job->sandbox->is_trial, &job->fault);
}

static void serve_callback(struct visit *visit)
{
    struct sandbox *sandbox = visit->context;

    binding_serve(visit, sandbox->version, sandbox);
}

static int launch(struct sandbox *sandbox)
{
    struct configuring job = {.sandbox = sandbox};

    offload(configure, &job);
    if (job.fd >= 0 && child_start(&sandbox->child, job.fd, &job.fault.error) < 0) {
        job.fault.code = SANDBOX_UNAVAILABLE;
        error_prefix(&job.fault.error, "the sandbox cannot be set up");
    }
    if (job.fault.code) {
        sandbox->fault = job.fault;
        return -1;
    }
    if (sandbox->is_trial)
        close(sandbox->child.listener);
    else
        sandbox->callbacks = service_start(
            sandbox->child.listener, &(struct service_options){serve_callback, .context = sandbox,
                                                               NULL, NEVER, MAX_CALLBACKS});
    output_start(sandbox);
    return 0;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void await_ready(struct sandbox *sandbox)
{
    int64_t deadline = clock_steady() + START_MILLISECONDS;

    while (sandbox->state == STARTING && !output_has_ended(sandbox)) {
        if (output_says_ready(sandbox) && child_find(&sandbox->child)) {
            sandbox->watchdog.served = true;
            move(sandbox, RUNNING);
        } else if (clock_steady() >= deadline) {
            sandbox_end(sandbox, "the process did not start in time");
        } else if (!fiber_park(clock_steady() + LOOK_MILLISECONDS)) {
            watchdog_look(sandbox);
        }
    }
}

void sandbox_cancel(struct sandbox *sandbox, const char *reason)
{
    struct invocation *invocation;

    sandbox_end(sandbox, sandbox_is_idle(sandbox) ? NULL : reason);
    LIST_FOREACH(invocation, &sandbox->invocations, link)
        fiber_cancel(invocation->fiber);
}

static void watch(struct sandbox *sandbox)
{
    int64_t idle_time = apps_number("/workers/idleSeconds") * 1000;
    int64_t look_at = clock_steady() + LOOK_MILLISECONDS;

    while (sandbox->state == RUNNING && !output_has_ended(sandbox)) {
        int64_t now = clock_steady();
        bool is_idle = sandbox_is_idle(sandbox), is_quiet = false;
        int64_t stop_at = is_idle ? sandbox->used_at + idle_time : NEVER;

        if (now >= earlier(stop_at, retire_at(sandbox)) || (is_idle && retire_at(sandbox) != NEVER))
            sandbox_cancel(sandbox, "the Version was retired before its work had ended");
        if (sandbox->state == RUNNING && now >= look_at) {
            bool has_spares = spares_trim(sandbox, now - SPARE_MILLISECONDS);

            is_quiet = !watchdog_look(sandbox) && is_idle && !has_spares;
            look_at = now + LOOK_MILLISECONDS;
        }
        if (sandbox->state != RUNNING || output_has_ended(sandbox))
            return;
        sandbox->dozing = is_quiet;
        fiber_park(earlier(is_quiet ? stop_at : look_at, retire_at(sandbox)));
        sandbox->dozing = false;
    }
}

/* The first failure costs no delay, and each further one doubles it. */
static void report_failure(struct sandbox *sandbox, bool was_stable)
{
    struct sandboxes *own = sandbox->version->sandboxes;

    worker_alert(sandbox->version, sandbox->fault.error.message);
    if (sandbox->is_trial)
        return;
    if (was_stable)
        own->failures = 0;
    if (own->failures > 0)
        own->retry_at = clock_steady() + (FIRST_DELAY_MILLISECONDS << (own->failures - 1));
    own->failures += own->failures <= MAX_DOUBLINGS;
}

static void run_process(struct sandbox *sandbox)
{
    int64_t began = clock_steady();
    struct error how;

    if (launch(sandbox) < 0) {
        report_failure(sandbox, false);
        return;
    }
    await_ready(sandbox);
    watch(sandbox);

    bool has_failed = sandbox->state != ENDING;
    if (!has_failed)
        child_kill(&sandbox->child);
    /* Those that wait for the start stay until it is known why that failed. */
    if (sandbox->state == RUNNING)
        move(sandbox, ENDING);
    output_finish(sandbox);
    child_reap(&sandbox->child, &how);
    if (!sandbox->fault.code)
        fault_set(&sandbox->fault, "process_failed", "%s", how.message);
    if (has_failed)
        report_failure(sandbox, clock_steady() - began > STABLE_MILLISECONDS);
}

static void supervise(void *argument)
{
    struct sandbox *sandbox = argument;
    int64_t retry_at = sandbox->is_trial ? 0 : sandbox->version->sandboxes->retry_at;

    fiber_shield(true);
    while (sandbox->state == STARTING && clock_steady() < retry_at)
        fiber_park(retry_at);
    if (registry_take_place(sandbox))
        run_process(sandbox);
    registry_leave_place(sandbox);
    sandbox->working = false;
    move(sandbox, GONE);

    spares_trim(sandbox, NEVER);
    stream_free(sandbox->watchdog.ping);
    if (sandbox->callbacks)
        service_stop(sandbox->callbacks, 0);
    registry_remove(sandbox);
    sandbox_release(sandbox);
}

struct sandbox *sandbox_new(struct version *version, enum role role, bool is_trial)
{
    struct sandbox *sandbox = xcalloc(1, sizeof *sandbox);

    sandboxes_of(version);
    sandbox->version = version_hold(version);
    sandbox->role = role;
    sandbox->is_trial = is_trial;
    sandbox->used_at = clock_steady();
    sandbox->references = 2; /* the caller's and the supervisor's */
    sandbox->supervisor = fiber_start(supervise, sandbox);
    registry_add(sandbox);
    return sandbox;
}

void sandbox_release(struct sandbox *sandbox)
{
    if (--sandbox->references > 0)
        return;
    for (int i = 0; i < ENTRANCE_COUNT; i++)
        free(sandbox->spares[i].items);
    version_release(sandbox->version);
    free(sandbox);
}
