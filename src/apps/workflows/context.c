/* An execution context's process: one fiber holds its request open, and the duty's watches. */
#include "apps/workflows/parts.h"
#include "engine/forms.h"
#include "store/cluster.h"

#include <sys/param.h>

enum {
    RECHECK_MILLISECONDS = 1000
};

struct launch {
    struct context *context;
    struct buf request;
};

static LIST_HEAD(, context) contexts;
static struct waiters for_review;
static uint64_t reviews = 1;

struct workflow_stats workflow_stats;

struct context *context_of(const struct sandbox *sandbox)
{
    struct context *context;

    LIST_FOREACH(context, &contexts, link)
        if (sandbox && context->sandbox == sandbox)
            return context;
    return NULL;
}

bool context_end(struct context *context, enum ending ending, const char *reason,
                 struct str message)
{
    if (context->ending)
        return false;
    context->ending = ending;
    context->reason = reason;
    if (message.ptr)
        context->message =
            (struct str){pool_copy(&context->duty->pool, message.ptr, message.len), message.len};
    fiber_wake(context->duty->fiber);
    return true;
}

static void interrupt(struct context *context)
{
    context_end(context, ENDING_INTERRUPTED, NULL, (struct str){0});
}

void context_note_call(struct context *context)
{
    context->deadline = clock_steady() + apps_milliseconds("/workers/stepSeconds");
}

bool context_stands(struct txn *txn, const struct context *context, struct instance *out)
{
    *out = (struct instance){context->duty->owner, .id = context->duty->name};
    return duty_stands(txn, context->duty) && instance_load(txn, out) && !out->terminating;
}

/* runtime/events/workflow.js answers only if something has gone wrong. */
static void converse(struct stream *stream, struct str body)
{
    struct outgoing request;
    AUTO_INCOMING response = {0};

    event_request(&request, stream, STR("/workflow"), body.len);
    if (outgoing_finish(&request, body) == 0)
        incoming_read_response(&response, stream, "POST");
}

static void invoke(void *argument)
{
    struct launch *launch = argument;
    struct context *context = launch->context;
    struct invocation invocation;
    struct error error;
    const char *cause = error.message;

    /* The Version is picked here, so that none can be retired between the pick and the start. */
    if (version_select(context->worker, &context->version) != FOUND) {
        cause = "no Version could be selected";
    } else if (invocation_begin(&invocation, context->version, ROLE_WORKFLOW, ENTRANCE_EVENT,
                                &error) == 0) {
        workflow_stats.contexts++;
        context->sandbox = invocation.sandbox;
        context_note_call(context);
        converse(invocation.stream, buf_str(&launch->request));
        context->sandbox = NULL;
        invocation_end(&invocation, false);
        cause = "the code stopped before run() had settled";
    }
    if (fiber_is_cancelled())
        interrupt(context);
    else
        context_end(context, ENDING_CRASH, NULL, str_of(cause));
}

struct doubt {
    const struct context *context;
    bool stands;
};

static void read_standing(struct txn *txn, void *argument)
{
    struct doubt *doubt = argument;
    struct instance instance;

    doubt->stands = context_stands(txn, doubt->context, &instance);
}

static void check_standing(struct context *context)
{
    struct doubt doubt = {.context = context};
    AUTO_POOL pool = {0};

    context->is_doubted = false;
    if (await_read(&pool, read_standing, &doubt) != STORE_OK) {
        context->is_doubted = true;
        fiber_park(clock_steady() + RECHECK_MILLISECONDS);
    } else if (!doubt.stands) {
        interrupt(context);
    }
}

static void watch(struct context *context)
{
    while (!context->ending) {
        int64_t life = instance_end_of_life(&context->instance) - clock_now();

        if (fiber_is_cancelled() || life <= 0)
            interrupt(context);
        else if (clock_steady() >= context->deadline)
            context_end(context, ENDING_CRASH, NULL,
                        STR("it went too long without ending a step (workers.stepSeconds)"));
        else if (context->is_doubted)
            check_standing(context);
        else
            fiber_park(MIN(context->deadline, clock_steady() + life));
    }
}

static void write_request(struct buf *out, const struct context *context, struct str params)
{
    buf_printf(out, "{\"className\":\"%s\",\"event\":{\"instanceId\":", context->class_name);
    json_write_string(out, context->instance.id);
    if (params.ptr) {
        buf_puts(out, ",\"params\":");
        buf_put(out, params);
    }
    buf_puts(out, "}}");
}

void context_run(struct context *context, struct str params)
{
    struct launch launch = {.context = context};

    write_request(&launch.request, context, params);
    context->is_doubted = true; /* a review may have passed since it was made `running` */
    context_note_call(context);
    LIST_INSERT_HEAD(&contexts, context, link);

    struct fiber *invoker = fiber_fork(invoke, &launch);
    watch(context);
    fiber_cancel(invoker);
    fiber_join(invoker);

    bool was_shielded = fiber_shield(true);
    while (context->calls > 0)
        fiber_park(NEVER);
    fiber_shield(was_shielded);
    LIST_REMOVE(context, link);
    buf_free(&launch.request);
}

void contexts_announce(struct txn *txn)
{
    store_announce(txn, form_id_of(apps.engine, txn, DURABLE_WORKFLOW));
}

void contexts_review(void *unused)
{
    struct context *context;

    (void)unused;
    LIST_FOREACH(context, &contexts, link) {
        context->is_doubted = true;
        fiber_wake(context->duty->fiber);
    }
    reviews++;
    waiters_wake_all(&for_review);
}

bool contexts_await_review(uint64_t *seen, int64_t deadline)
{
    bool came = *seen != reviews || waiters_wait(&for_review, deadline);

    *seen = reviews;
    return came && !fiber_is_cancelled();
}

void workflows_hear(int64_t form)
{
    const struct form *known = form_by_id(apps.engine, form);

    if (form == 0 || (known && streq(known->url, DURABLE_WORKFLOW)))
        loop_post(contexts_review, NULL);
}
