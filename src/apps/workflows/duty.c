/* A run of an instance's duty: see what is owed, run a context, and publish how that ended. */
#include "apps/logs.h"
#include "apps/nodes/nodes.h"
#include "apps/records.h"
#include "apps/workflows/parts.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    FIRST_PAUSE_SECONDS = 1,
    LONGEST_PAUSE_SECONDS = 3600
};

struct turn {
    struct context context;
    struct str params;
    enum {
        NOTHING_MORE,
        TO_RUN,
        TO_PURGE_MORE,
    } next;
    struct instance published; /* its `seq` is 0 unless there is news */
    bool lacks_lease;          /* so a crash is no fault of the code's */
    int64_t pause;             /* in seconds, after a crash */
};

static const char *keep(struct txn *txn, const char *text)
{
    return text ? pool_text(txn_pool(txn), text) : "";
}

static void purge(struct txn *txn, struct turn *turn, const struct instance *instance)
{
    int64_t end = instance_end_of_retention(instance), budget = PURGE_ROWS;

    if (clock_now() < end)
        duty_set(txn, &workflow_duty, instance->workflow, instance->id, end);
    else if (store_purge_instance(txn, instance, &budget))
        duty_drop(txn, &workflow_duty, instance->workflow, instance->id);
    else
        turn->next = TO_PURGE_MORE;
}

static void fail(struct txn *txn, struct instance *instance, const char *reason, struct str message)
{
    instance->reason = reason;
    instance->message = message;
    instance_move(txn, instance, INSTANCE_ERRORED, NEVER);
}

/* What the Host decides, whatever the code did. Returns whether that has ended the instance. */
static bool overrule(struct txn *txn, struct turn *turn, struct instance *instance)
{
    if (instance->terminating) {
        instance_move(txn, instance, INSTANCE_TERMINATED, NEVER);
        contexts_announce(txn);
    } else if (clock_now() >= instance_end_of_life(instance)) {
        fail(txn, instance, "lifetime_exceeded", STR("an instance may live for 365 days"));
    } else {
        return false;
    }
    turn->published = *instance;
    return true;
}

/* With no Deployment it waits, without a timer, for workflow_resume(). */
static void admit(struct txn *txn, struct turn *turn, struct instance *instance)
{
    json_auto_t *spec = spec_of(txn, instance->workflow);
    struct context *context = &turn->context;

    context->worker = keep(txn, referent_uid(spec, "/worker"));
    context->class_name = keep(txn, json_get_text(spec, "className"));
    if (overrule(txn, turn, instance))
        return;

    json_auto_t *versions = selected_versions(txn, context->worker);
    instance_move(txn, instance, versions ? INSTANCE_RUNNING : INSTANCE_QUEUED, NEVER);
    if (versions) {
        turn->params = store_get_document(txn, instance->seq, SLOT_PARAMS);
        turn->next = TO_RUN;
    }
}

static void begin(struct txn *txn, void *argument)
{
    struct turn *turn = argument;
    const struct duty *duty = turn->context.duty;
    struct instance *instance = &turn->context.instance;

    turn->next = NOTHING_MORE;
    *instance = (struct instance){duty->owner, .id = duty->name};
    if (!duty_stands(txn, duty))
        return;
    if (!instance_load(txn, instance))
        duty_drop(txn, &workflow_duty, duty->owner, duty->name);
    else if (instance_status_is_terminal(instance->status))
        purge(txn, turn, instance);
    else
        admit(txn, turn, instance);
    if (turn->next == NOTHING_MORE)
        duty_end(txn, duty);
}

/* An event may have ended its step while the context was being stopped. */
static void rest(struct txn *txn, struct instance *instance)
{
    struct workflow_step step;
    int64_t now = clock_now();

    if (!instance_pending_step(txn, instance, &step) || (step.kind == STEP_DO && step.due <= now))
        instance_move(txn, instance, INSTANCE_QUEUED, now);
    else if (step.kind == STEP_WAIT) /* an event at the very time of its timeout wins */
        instance_move(txn, instance, INSTANCE_WAITING, step.due + 1);
    else
        instance_move(txn, instance, INSTANCE_SLEEPING, step.due);
}

/* The catalog may not have heard yet, and workflow_resume() passes over an instance that runs. */
static bool is_outdated(struct txn *txn, const struct context *context)
{
    if (!context->version)
        return false;

    json_auto_t *versions = selected_versions(txn, context->worker);
    for (size_t i = 0; i < json_array_size(versions); i++)
        if (streq(json_get_text(json_array_get(versions, i), "resourceUid"), context->version->uid))
            return false;
    return true;
}

static void retry(struct txn *txn, struct turn *turn, struct instance *instance)
{
    bool is_excused = turn->lacks_lease || is_outdated(txn, &turn->context);
    int64_t doublings = is_excused ? 0 : MIN(instance->crashes, 16);

    turn->pause = MIN(FIRST_PAUSE_SECONDS << doublings, LONGEST_PAUSE_SECONDS);
    instance->crashes++;
    instance->message = turn->context.message;
    instance_move(txn, instance, INSTANCE_QUEUED, clock_now() + turn->pause * 1000);
}

/* It waits for workflow_resume(), unless another Version may be picked already. */
static void await_class(struct txn *txn, const struct context *context, struct instance *instance)
{
    json_auto_t *versions = selected_versions(txn, context->worker);
    bool has_choice = json_array_size(versions) > 1 || is_outdated(txn, context);

    instance_move(txn, instance, INSTANCE_QUEUED,
                  has_choice ? clock_now() + FIRST_PAUSE_SECONDS * INT64_C(1000) : NEVER);
}

static void publish(struct txn *txn, void *argument)
{
    struct turn *turn = argument;
    const struct context *context = &turn->context;
    struct instance instance = context->instance;

    if (!duty_stands(txn, context->duty))
        return;
    duty_end(txn, context->duty);
    if (!instance_load(txn, &instance) || overrule(txn, turn, &instance))
        return;
    if (context->ending == ENDING_RETURN) {
        store_add_document(txn, instance.seq, SLOT_OUTPUT, context->output);
        instance_move(txn, &instance, INSTANCE_COMPLETE, NEVER);
    } else if (context->ending == ENDING_FAILURE) {
        fail(txn, &instance, context->reason, context->message);
    } else if (context->ending == ENDING_CRASH) {
        retry(txn, turn, &instance);
    } else if (context->ending == ENDING_PAUSE) {
        rest(txn, &instance);
    } else if (context->ending == ENDING_STAND_IN) {
        await_class(txn, context, &instance);
    } else {
        instance_move(txn, &instance, INSTANCE_QUEUED, clock_now());
    }
    turn->published = instance;
}

static void log_failure(struct turn *turn)
{
    const struct instance *instance = &turn->published;
    struct context *context = &turn->context;
    AUTO_BUF id = {0};

    if (!context->version && version_select(context->worker, &context->version) != FOUND)
        return;
    json_write_string(&id, instance->id);

    const char *message = instance->message.ptr ?: "";

    /* A failed step's Error has the reason for its name. */
    if (!turn->pause && streq(instance->reason, "step_failed"))
        message = after_prefix(message, "step_failed: ") ?: message;
    if (turn->pause)
        worker_log(context->version, "error", "Workflow %s %s runs again in %" PRId64 " s: %s",
                   context->class_name, id.ptr, turn->pause, message);
    else
        worker_log(context->version, "error", "Workflow %s %s has errored with %s: %s",
                   context->class_name, id.ptr, instance->reason, message);
}

static void run_instance(struct duty *duty)
{
    struct turn turn = {.context.duty = duty};
    enum store_result result;

    do
        result = await_write(&duty->pool, begin, &turn);
    while (result == STORE_OK && turn.next == TO_PURGE_MORE && !fiber_is_cancelled());

    if (result == STORE_OK && turn.next == TO_RUN) {
        context_run(&turn.context, turn.params);
        turn.lacks_lease = !node_has_lease();
        result = await_write(&duty->pool, publish, &turn);
    }
    if (result == STORE_OK && turn.published.seq) {
        workflow_stats.crashes += turn.pause > 0;
        if (turn.pause || turn.published.status == INSTANCE_ERRORED)
            log_failure(&turn);
        if (turn.published.status == INSTANCE_TERMINATED)
            contexts_review(NULL);
    }
    version_release(turn.context.version);
}

static void run(struct duty *duty)
{
    if (duty->name.len > 0)
        run_instance(duty);
    else
        resume_all(duty);
}

const struct duty_kind workflow_duty = {"workflow", .at_once = 64, .at_once_per_owner = 16,
                                        .run = run};
