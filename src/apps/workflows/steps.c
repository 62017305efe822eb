/*
 * What a context's process asks of the Host, one call at a time. Replay reads one step a call, so
 * no history is ever in memory whole.
 *
 *   begin    {name, kind, settings...}   a step is used
 *   settle   {message?} and a result     its effect has ended; with a message, in failure
 *   end      {how, message?} and output  the context has nothing more to do; never answered
 *
 * The first two answer {next: "effect" | "pause"}, or the step's outcome: {error, message}, or {}
 * with any result as bytes.
 */
#include "apps/items/items.h"
#include "apps/logs.h"
#include "apps/workflows/parts.h"

#include <sys/param.h>

#define MISMATCH "step_definition_mismatch"

enum {
    MAX_MESSAGE_BYTES = 1024
};

const char *const step_kind_names[] = {"do", "sleep", "waitForEvent"};

/* One call's work on a step. */
struct move {
    struct context *context;
    struct workflow_step step; /* as asked for, and then as stored */
    struct str result, message;
    bool stands;
    const char *reason, *why; /* if it stops the run */
};

/* The call is held, so that the application never learns of the ending. */
static void hold(void)
{
    while (!fiber_is_cancelled())
        fiber_park(NEVER);
}

static void stop_run(struct context *context, const char *reason, const char *why)
{
    context_end(context, ENDING_FAILURE, reason, str_of(why));
}

/* Returns whether the context goes on. */
static bool transact(struct binding_call *call, struct move *move, transaction *run, bool writes)
{
    struct context *context = move->context;

    if (context->ending)
        return false;
    if ((writes ? await_write : await_read)(&call->pool, run, move) != STORE_OK)
        context_end(context, ENDING_CRASH, NULL,
                    STR("the Host's store is full, failing or out of reach"));
    else if (writes && !move->stands)
        context_end(context, ENDING_INTERRUPTED, NULL, (struct str){0});
    else if (move->reason)
        stop_run(context, move->reason, move->why);
    return !context->ending;
}

static void answer(struct binding_call *call, const struct move *move, bool is_due)
{
    const struct workflow_step *step = &move->step;
    struct context *context = move->context;

    context->open_step = (struct str){0};
    context->is_in_effect = step->state == STEP_PENDING && is_due;
    if (step->state == STEP_PENDING) {
        context->open_step = (struct str){
            pool_copy(&context->duty->pool, step->name.ptr, step->name.len), step->name.len};
        call_answer(call, json_pack("{ss}", "next", is_due ? "effect" : "pause"));
    } else if (step->state == STEP_FAILED) {
        context->saw_step_fail |= step->kind == STEP_DO;
        call_answer(call, json_pack("{ss ss%}", "error",
                                    step->kind == STEP_DO ? "step_failed" : "wait_timeout",
                                    "message", step->message.ptr, step->message.len));
    } else {
        document_answer(call, json_object(), move->result);
    }
}

static int required_number(struct binding_call *call, const char *name, int64_t min, int64_t max,
                           int64_t *out)
{
    if (!json_object_get(call->arguments, name))
        json_object_set_new(call->arguments, name, json_null());
    return argument_number(call, name, min, max, out);
}

static int take_policy(struct binding_call *call, struct workflow_step *step)
{
    const json_t *backoff = json_object_get(call->arguments, "backoff");

    step->max_delay = WORKFLOW_MAX_DELAY_SECONDS;
    step->exponential = str_equal(json_str(backoff), STR("exponential"));
    if (backoff && !step->exponential && !str_equal(json_str(backoff), STR("constant"))) {
        call_fail(call, TYPE_ERROR, "backoff must be \"constant\" or \"exponential\"");
        return -1;
    }
    if (required_number(call, "maxAttempts", 1, WORKFLOW_MAX_ATTEMPTS, &step->max_attempts) < 0 ||
        argument_number(call, "initialDelaySeconds", 0, WORKFLOW_MAX_DELAY_SECONDS,
                        &step->first_delay) < 0)
        return -1;
    return argument_number(call, "maxDelaySeconds", 0, WORKFLOW_MAX_DELAY_SECONDS,
                           &step->max_delay);
}

/* Leaves `due` as a length of time. */
static int take_settings(struct binding_call *call, struct workflow_step *step)
{
    int kind = str_index(json_str(json_object_get(call->arguments, "kind")), step_kind_names,
                         STEP_KIND_COUNT);
    bool waits = kind == STEP_WAIT;

    if (kind < 0) {
        call_fail(call, TYPE_ERROR, "the step's arguments are not valid");
        return -1;
    }
    step->kind = kind;
    if (kind == STEP_DO)
        return take_policy(call, step);
    if ((waits && argument_name(call, "type", &step->type) < 0) ||
        required_number(call, waits ? "timeoutSeconds" : "seconds", waits,
                        WORKFLOW_LIFETIME_SECONDS, &step->due) < 0)
        return -1;
    step->due *= 1000;
    return 0;
}

static void look_up(struct txn *txn, void *argument)
{
    struct move *move = argument;
    struct workflow_step *step = &move->step;

    if (store_get_step(txn, step) && step->state == STEP_SUCCEEDED)
        move->result = store_get_document(txn, step->instance, step->number);
}

/* Ends a sleep or a wait if it can. */
static void try_to_end(struct txn *txn, struct move *move, int64_t now)
{
    struct workflow_step *step = &move->step;
    struct workflow_event event = {step->instance, .type = step->type};

    if (step->kind == STEP_SLEEP && now >= step->due) {
        step_end(txn, step, STEP_SUCCEEDED, (struct str){0});
    } else if (step->kind == STEP_WAIT && store_take_event(txn, &event, step->due)) {
        move->result = event.payload;
        step_end(txn, step, STEP_SUCCEEDED, event.payload);
    } else if (step->kind == STEP_WAIT && now > step->due) {
        step->message = STR("no matching event came in time");
        step_end(txn, step, STEP_FAILED, (struct str){0});
    }
}

static void open_step(struct txn *txn, void *argument)
{
    struct move *move = argument;
    struct workflow_step *step = &move->step;
    enum step_kind asked = step->kind;
    int64_t now = clock_now();
    struct instance instance;

    if (!(move->stands = context_stands(txn, move->context, &instance)))
        return;
    look_up(txn, move);
    if (step->state != STEP_PENDING) /* an event has just ended it */
        return;
    if (step->kind != asked) {
        move->reason = MISMATCH;
        move->why = "the name of a step that has not ended was used for another kind of step";
        return;
    }
    if (!step->number && instance.steps >= WORKFLOW_MAX_STEPS) {
        move->reason = "step_limit_exceeded";
        move->why = "an instance may have 1024 steps";
        return;
    }
    if (!step->number) {
        step->number = ++instance.steps;
        step->began_at = now;
        step->due += step->kind == STEP_DO ? 0 : now;
        store_put_step(txn, step);
    }
    try_to_end(txn, move, now);
    instance.latest = step->name;
    if (step->state != STEP_PENDING)
        instance.crashes = 0;
    store_update_instance(txn, &instance, instance.status);
}

static void begin_step(struct binding_call *call, struct context *context)
{
    struct move move = {context, .step.instance = context->instance.seq};
    struct str name;

    if (argument_name(call, "name", &name) < 0)
        return;
    if (context->open_step.ptr || context->calls > 1)
        stop_run(context, MISMATCH, "a step began before the last one had settled");
    move.step.name = name;
    if (!transact(call, &move, look_up, false))
        return;
    if (move.step.state == STEP_PENDING) {
        move.step = (struct workflow_step){context->instance.seq, .name = name};
        if (take_settings(call, &move.step) < 0 || !transact(call, &move, open_step, true))
            return;
    }
    answer(call, &move, move.step.kind == STEP_DO && move.step.due <= clock_now());
}

/* Without the Version's secrets, since whoever may read the Resource sees it. */
static struct str take_message(struct binding_call *call)
{
    struct str given = json_str(json_object_get(call->arguments, "message"));
    AUTO_BUF clean = {0};

    if (!given.ptr)
        return given;
    put_redacted(&clean, call->version, given, given.len > MAX_MESSAGE_BYTES);

    struct str kept = {buf_str(&clean).ptr, MIN(clean.len, MAX_MESSAGE_BYTES)};
    kept.len = utf8_valid_length(kept);
    return (struct str){pool_copy(&call->pool, kept.ptr, kept.len), kept.len};
}

static int64_t delay_seconds(const struct workflow_step *step)
{
    int64_t doublings = step->exponential ? MIN(step->attempts - 1, 32) : 0;

    return MIN(step->max_delay, step->first_delay << doublings);
}

static void end_attempt(struct txn *txn, void *argument)
{
    struct move *move = argument;
    struct workflow_step *step = &move->step;
    struct instance instance;

    move->stands = context_stands(txn, move->context, &instance) && store_get_step(txn, step);
    if (!move->stands)
        return;
    step->attempts++;
    if (!move->message.ptr) {
        step_end(txn, step, STEP_SUCCEEDED, move->result);
    } else {
        step->message = move->message;
        step->due = clock_now() + delay_seconds(step) * 1000;
        if (step->attempts < step->max_attempts)
            store_put_step(txn, step);
        else
            step_end(txn, step, STEP_FAILED, (struct str){0});
    }
    if (instance.crashes > 0) {
        instance.crashes = 0;
        store_update_instance(txn, &instance, instance.status);
    }
}

static void settle_step(struct binding_call *call, struct context *context)
{
    struct move move = {context, .step = {context->instance.seq, .name = context->open_step},
                        .message = take_message(call)};
    struct document result;

    if (!context->is_in_effect || context->calls > 1)
        stop_run(context, MISMATCH, "an effect ended that had not begun");
    if (document_take(call, TYPE_ERROR, &result) < 0)
        return;
    move.result = result.text;
    if (!transact(call, &move, end_attempt, true))
        return;
    move.result = (struct str){0}; /* the caller has it */
    answer(call, &move, false);
}

static void end_run(struct binding_call *call, struct context *context)
{
    struct str how = json_str(json_object_get(call->arguments, "how"));
    struct str message = take_message(call);
    bool is_unsettled = context->open_step.ptr || context->calls > 1;
    struct document output;

    if (!message.ptr)
        message = STR("");
    if (str_equal(how, STR("pause")) && context->open_step.ptr && !context->is_in_effect) {
        context_end(context, ENDING_PAUSE, NULL, (struct str){0});
    } else if (str_equal(how, STR(MISMATCH))) {
        context_end(context, ENDING_FAILURE, MISMATCH, message);
    } else if (is_unsettled) {
        stop_run(context, MISMATCH, "run() settled before its step had");
    } else if (str_equal(how, STR("stand_in"))) {
        context_end(context, ENDING_STAND_IN, NULL, (struct str){0});
    } else if (!str_equal(how, STR("return"))) {
        bool is_steps = str_equal(how, STR("step_failed")) && context->saw_step_fail;

        context_end(context, ENDING_FAILURE, is_steps ? "step_failed" : "run_threw", message);
    } else if (document_take(call, TYPE_ERROR, &output) == 0 &&
               context_end(context, ENDING_RETURN, NULL, (struct str){0}) && output.text.ptr) {
        context->output = (struct str){
            pool_copy(&context->duty->pool, output.text.ptr, output.text.len), output.text.len};
    }
}

static void serve(struct binding_call *call, void (*run)(struct binding_call *, struct context *))
{
    struct context *context = context_of(call->sandbox);

    if (!context) {
        call_fail(call, TYPE_ERROR, "this process runs no Workflow");
        return;
    }
    context->calls++;
    context_note_call(context);
    run(call, context);
    context->calls--;
    if (!context->ending)
        return;
    fiber_wake(context->duty->fiber);
    if (!call->visit->response.status)
        hold();
}

static void begin(struct binding_call *call)
{
    serve(call, begin_step);
}

static void settle(struct binding_call *call)
{
    serve(call, settle_step);
}

static void end(struct binding_call *call)
{
    serve(call, end_run);
}

static const struct method methods[] = {
    {"begin", begin, FOR_WORKERS},
    {"settle", settle, FOR_WORKERS},
    {"end", end, FOR_WORKERS},
    {0},
};

const struct binding_kind steps_kind = {.name = "steps", .methods = methods};
