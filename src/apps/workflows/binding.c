/* The binding of a DurableWorkflow. A method's document is its payload, and empty means none. */
#include "apps/items/items.h"
#include "apps/workflows/parts.h"

enum {
    STOP_MILLISECONDS = 120000 /* how long terminate() waits for proof */
};

struct change {
    struct instance instance;
    struct document document;
    struct str type;
    enum {
        DONE,
        UNKNOWN,
        CLOSED,
        EXISTS,
        TERMINAL,
        FULL,
        STOPPING
    } result;
};

/* Returns -1 if it has failed the call. */
static int commit(struct binding_call *call, transaction *run, struct change *change)
{
    static const char *const errors[][2] = {
        [CLOSED] = {"backend_unavailable", "this Workflow is being deleted"},
        [EXISTS] = {"instance_exists", "an instance has that ID already"},
        [TERMINAL] = {"instance_terminal", "the instance has ended"},
        [FULL] = {"event_queue_full",
                  "an instance may have 1024 unmatched events, of 1 MiB in all"},
    };

    if (call_check_store(call, await_write(&call->pool, run, change)) < 0)
        return -1;
    if (change->result == DONE || change->result == STOPPING)
        return 0;
    if (change->result == UNKNOWN)
        refuse_unknown(call);
    else
        call_fail(call, errors[change->result][0], "%s", errors[change->result][1]);
    return -1;
}

static void add_instance(struct txn *txn, void *context)
{
    struct change *change = context;
    struct instance *instance = &change->instance;

    if (!store_workflow_is_open(txn, instance->workflow)) {
        change->result = CLOSED;
    } else if (store_get_instance(txn, instance)) {
        change->result = EXISTS;
    } else {
        instance->created_at = instance->changed_at = clock_now();
        store_add_instance(txn, instance);
        store_add_document(txn, instance->seq, SLOT_PARAMS, change->document.text);
        duty_set(txn, &workflow_duty, instance->workflow, instance->id, instance->created_at);
    }
}

static void create(struct binding_call *call)
{
    struct change change = {.instance = {call->uid, .id = str_of(id_new(&call->pool, 'w'))}};
    struct str *id = &change.instance.id;

    if (arguments_among(call, "id") == 0 && optional_name(call, "id", id) == 0 &&
        document_take(call, "invalid_params", &change.document) == 0 &&
        commit(call, add_instance, &change) == 0)
        call_answer(call, json_pack("{ss%}", "id", id->ptr, id->len));
}

/* Of {"payload":...,"type":...} */
static int64_t event_size(const struct change *change)
{
    AUTO_BUF text = {0};

    buf_puts(&text, change->document.text.ptr ? "{\"payload\":,\"type\":}" : "{\"type\":}");
    json_write_string(&text, change->type);
    return (int64_t)(text.len + change->document.size);
}

static void accept_event(struct txn *txn, void *context)
{
    struct change *change = context;
    struct instance *instance = &change->instance;
    struct workflow_step step;
    int64_t now = clock_now();

    if (!instance_load(txn, instance)) {
        change->result = UNKNOWN;
    } else if (instance_status_is_terminal(instance->status)) {
        change->result = TERMINAL;
    } else if (instance_pending_step(txn, instance, &step) && step.kind == STEP_WAIT &&
               str_equal(step.type, change->type) && now <= step.due) {
        step_end(txn, &step, STEP_SUCCEEDED, change->document.text);
        if (instance->status == INSTANCE_WAITING)
            instance_move(txn, instance, INSTANCE_QUEUED, now);
    } else if (!store_queue_event(
                   txn, &(struct workflow_event){instance->seq, .type = change->type,
                                                 .accepted_at = now, .size = event_size(change),
                                                 .payload = change->document.text})) {
        change->result = FULL;
    }
}

static void send_event(struct binding_call *call)
{
    struct change change = {.instance.workflow = call->uid};

    if (arguments_among(call, "id", "type") == 0 &&
        argument_name(call, "id", &change.instance.id) == 0 &&
        argument_name(call, "type", &change.type) == 0 &&
        document_take(call, TYPE_ERROR, &change.document) == 0 &&
        commit(call, accept_event, &change) == 0)
        call_answer_text(call, STR("null"));
}

/* One that is running is only fenced. Whoever next holds its duty has seen it stop, and says so. */
static void fence(struct txn *txn, void *context)
{
    struct change *change = context;
    struct instance *instance = &change->instance;

    if (!instance_load(txn, instance)) {
        change->result = UNKNOWN;
    } else if (instance->status == INSTANCE_RUNNING) {
        instance->terminating = true;
        store_update_instance(txn, instance, instance->status);
        contexts_announce(txn);
        change->result = STOPPING;
    } else if (!instance_status_is_terminal(instance->status)) {
        instance_move(txn, instance, INSTANCE_TERMINATED, NEVER);
    }
}

static void look_for_stop(struct txn *txn, void *context)
{
    struct change *change = context;
    struct instance now = change->instance;

    /* A Workflow that is being deleted loses its rows only once its contexts have stopped. */
    if (!store_get_instance(txn, &now) || !now.terminating)
        change->result = DONE;
}

static int await_stop(struct binding_call *call, struct change *change)
{
    int64_t deadline = clock_steady() + STOP_MILLISECONDS;

    contexts_review(NULL);
    for (uint64_t seen = 0; contexts_await_review(&seen, deadline);) {
        AUTO_POOL pool = {0};

        if (call_check_store(call, await_read(&pool, look_for_stop, change)) < 0)
            return -1;
        if (change->result == DONE)
            return 0;
    }
    call_fail(call, "backend_unavailable",
              "the instance is fenced, but not yet seen to have stopped");
    return -1;
}

static void terminate(struct binding_call *call)
{
    struct change change = {.instance.workflow = call->uid};

    if (arguments_among(call, "id") == 0 && argument_name(call, "id", &change.instance.id) == 0 &&
        commit(call, fence, &change) == 0 &&
        (change.result == DONE || await_stop(call, &change) == 0))
        call_answer_text(call, STR("null"));
}

static const struct method methods[] = {
    {"create", create, FOR_WORKERS | FOR_API},
    {"sendEvent", send_event, FOR_WORKERS | FOR_API},
    {"terminate", terminate, FOR_WORKERS | FOR_API},
    {"get", inquire_get, FOR_WORKERS | FOR_API},
    {"status", inquire_status, FOR_WORKERS | FOR_API},
    {"list", inquire_list, FOR_API},
    {"inspect", inquire_inspect, FOR_API},
    {"document", inquire_document, FOR_API},
    {0},
};

const struct binding_kind workflow_kind = {
    .name = "workflow",
    .field = "workflowBindings",
    .form = DURABLE_WORKFLOW,
    .methods = methods,
};
