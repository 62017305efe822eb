#include "apps/cron/cron.h"

#include "apps/cron/schedule.h"
#include "apps/handlers.h"
#include "apps/logs.h"
#include "apps/records.h"
#include "store/timers.h"

#include <sys/param.h>

enum {
    MINUTE = 60000,
    MAX_LOST_RUNS = 3, /* or code that ends its own process would run for ever */
    MATCHES_AT_ONCE = 256,
    RUNS_AT_ONCE = 1024,
};

extern const struct duty_kind schedule_duty, cron_run_duty;

_Atomic uint64_t match_ends[MATCH_END_COUNT];

const char *const match_end_names[MATCH_END_COUNT] = {
    [MATCH_SUCCEEDED] = "succeeded", [MATCH_FAILED] = "failed", [MATCH_SKIPPED] = "skipped"};

static json_t *set_next_match(struct txn *txn, const char *trigger, struct str expression,
                              int64_t after)
{
    struct schedule schedule;
    struct error error;
    AUTO_BUF time = {0};
    int64_t next =
        schedule_parse(&schedule, expression, &error) == 0 ? schedule_next(&schedule, after) : 0;

    duty_set(txn, &schedule_duty, trigger, expression, next);
    if (next)
        clock_format(&time, next);
    return json_pack("{ss% ss sb ss*}", "cron", expression.ptr, expression.len, "timezone", "UTC",
                     "scheduleReady", true, "nextMatchAt", time.ptr);
}

json_t *cron_register(struct txn *txn, const char *trigger, struct str expression)
{
    return set_next_match(txn, trigger, expression, clock_now());
}

void cron_unregister(struct txn *txn, const char *trigger, struct str expression)
{
    duty_drop(txn, &schedule_duty, trigger, expression);
}

struct match {
    const struct duty *duty;
    const char *worker;
    const char *why_skipped;
};

static const char *reason_to_skip(struct txn *txn, const struct match *match, int64_t now)
{
    json_auto_t *versions = selected_versions(txn, match->worker);

    if (now - match->duty->due >= MINUTE)
        return "the Host was not running in that minute";
    if (store_count_timers(txn, cron_run_duty.name, match->duty->owner) > 0)
        return "the run before has not ended";
    return versions ? NULL : "the Worker has no Deployment";
}

static void record(struct txn *txn, void *context)
{
    struct match *match = context;
    const struct duty *duty = match->duty;
    json_auto_t *spec = spec_of(txn, duty->owner);
    int64_t now = clock_now();

    if (spec && duty_stands(txn, duty)) {
        const char *worker = referent_uid(spec, "/worker");
        AUTO_FREE char *name = xasprintf("%s %s", worker, duty->name.ptr);

        match->worker = pool_text(txn_pool(txn), worker);
        match->why_skipped = reason_to_skip(txn, match, now);
        if (!match->why_skipped)
            duty_set(txn, &cron_run_duty, duty->owner, str_of(name), duty->due);
        amend_observed(txn, duty->owner,
                       set_next_match(txn, duty->owner, duty->name, MAX(now, duty->due)));
    }
    duty_end(txn, duty);
}

static void log_match(const struct version *version, const char *level, const char *expression,
                      int64_t time, const char *what, const char *why)
{
    AUTO_BUF text = {0};

    clock_format(&text, time);
    worker_log(version, level, "cron \"%s\" at %s %s: %s", expression, text.ptr, what, why);
}

static void take_match(struct duty *duty)
{
    struct match match = {.duty = duty};
    CLEANUP(version_release_pointer) struct version *version = NULL;

    if (await_write(&duty->pool, record, &match) != STORE_OK || !match.why_skipped)
        return;
    match_ends[MATCH_SKIPPED]++;
    if (version_select(match.worker, &version) == FOUND)
        log_match(version, "warn", duty->name.ptr, duty->due, "was skipped", match.why_skipped);
}

/* Without its trigger, nothing makes the Worker get a `scheduled` handler again. */
static void end_if_orphaned(struct txn *txn, void *context)
{
    const struct duty *duty = context;
    json_auto_t *spec = spec_of(txn, duty->owner);

    if (!spec)
        duty_end(txn, duty);
}

static void call_scheduled(struct duty *duty)
{
    const char *expression = duty->name.ptr + ID_LENGTH + 1;
    json_auto_t *event =
        json_pack("{ss sI}", "cron", expression, "scheduledTime", (json_int_t)duty->due);
    AUTO_BUF text = {0};

    json_write(&text, event);

    struct handler_call call = {pool_copy(&duty->pool, duty->name.ptr, ID_LENGTH), "scheduled",
                                .head = buf_str(&text)};
    enum handler_end end = handler_call(&call);
    if (end == HANDLER_FAILED || end == HANDLER_LOST)
        log_match(call.version, "error", expression, duty->due, "failed",
                  end == HANDLER_LOST ? "its process ended" : "the handler did not return");
    version_release(call.version);

    if (end == HANDLER_RETURNED || end == HANDLER_FAILED ||
        (end == HANDLER_LOST && duty->attempts >= MAX_LOST_RUNS)) {
        match_ends[end == HANDLER_RETURNED ? MATCH_SUCCEEDED : MATCH_FAILED]++;
        duty_finish(duty);
    } else if (!fiber_is_cancelled()) {
        duty->retry_at = handler_next_try(duty->attempts);
        if (end == HANDLER_ABSENT)
            await_write(&duty->pool, end_if_orphaned, duty);
    }
}

const struct duty_kind schedule_duty = {"cron", MATCHES_AT_ONCE, MATCHES_AT_ONCE, take_match};
const struct duty_kind cron_run_duty = {"cron-run", RUNS_AT_ONCE, 1, call_scheduled};
