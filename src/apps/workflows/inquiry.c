/* Reading instances: get() and status() for Workers, and the rest for `tako workflow`. */
#include "apps/items/items.h"
#include "apps/workflows/parts.h"

enum {
    MAX_PAGE = 1000
};

struct inquiry {
    void (*read)(struct txn *txn, struct inquiry *inquiry); /* sets `result`, given the instance */
    struct instance instance;
    struct str step;
    bool found;
    json_t *result;
    struct str document;
};

struct page_request {
    const char *uid;
    int status;
    struct str after;
    int64_t limit;
    json_t *result;
};

void refuse_unknown(struct binding_call *call)
{
    call_fail(call, "unknown_instance", "no instance has that ID");
}

/* These three give NULL for what is absent, which json_pack() leaves out under `*`. */

static json_t *text_of(struct str text)
{
    return json_stringn(text.ptr, text.len);
}

static json_t *count_of(int64_t count)
{
    return count ? json_integer(count) : NULL;
}

static json_t *time_of(int64_t time)
{
    AUTO_BUF text = {0};

    if (time)
        clock_format(&text, time);
    return json_string(text.ptr);
}

static json_t *describe_status(const struct instance *instance)
{
    return json_pack("{ss so*}", "status", instance_status_names[instance->status], "error",
                     instance->reason ? json_pack("{ss so*}", "reason", instance->reason, "message",
                                                  text_of(instance->message))
                                      : NULL);
}

static json_t *describe_instance(const struct instance *instance)
{
    json_t *result = json_pack("{so*}", "id", text_of(instance->id));

    json_object_update_new(result, describe_status(instance));
    json_object_update_new(
        result, json_pack("{so* so* so*}", "createdAt", time_of(instance->created_at), "changedAt",
                          time_of(instance->changed_at), "latestStep", text_of(instance->latest)));
    if (instance->crashes && !instance_status_is_terminal(instance->status))
        json_object_update_new(result, json_pack("{so so*}", "crashes", count_of(instance->crashes),
                                                 "lastCrash", text_of(instance->message)));
    return result;
}

static void describe_step(const struct workflow_step *step, void *steps)
{
    static const char *const states[] = {"pending", "succeeded", "failed"};

    json_array_append_new(
        steps, json_pack("{so* ss ss so* so* so* so* so* so*}", "name", text_of(step->name), "kind",
                         step_kind_names[step->kind], "state", states[step->state], "type",
                         text_of(step->type), "attempts", count_of(step->attempts), "beganAt",
                         time_of(step->began_at), "dueAt",
                         time_of(step->state == STEP_PENDING ? step->due : 0), "endedAt",
                         time_of(step->ended_at), "lastError", text_of(step->message)));
}

static void describe_event(const struct workflow_event *event, void *events)
{
    json_array_append_new(events,
                          json_pack("{so* so* so*}", "type", text_of(event->type), "acceptedAt",
                                    time_of(event->accepted_at), "bytes", count_of(event->size)));
}

static void find(struct txn *txn, void *context)
{
    struct inquiry *inquiry = context;

    inquiry->found = instance_load(txn, &inquiry->instance);
    if (inquiry->found)
        inquiry->read(txn, inquiry);
}

static void inquire(struct binding_call *call, struct inquiry inquiry, bool is_long)
{
    inquiry.instance.workflow = call->uid;
    if (argument_name(call, "id", &inquiry.instance.id) < 0)
        return;

    enum store_result result =
        (is_long ? await_long_read : await_read)(&call->pool, find, &inquiry);
    json_auto_t *answer = inquiry.result;
    if (call_check_store(call, result) < 0)
        return;
    if (!inquiry.found)
        refuse_unknown(call);
    else if (!answer)
        call_fail(call, "unknown_step", "the instance has no step of that name");
    else
        document_answer(call, TAKE(answer), inquiry.document);
}

static void read_id(struct txn *txn, struct inquiry *inquiry)
{
    (void)txn;
    inquiry->result = json_pack("{so*}", "id", text_of(inquiry->instance.id));
}

void inquire_get(struct binding_call *call)
{
    if (arguments_among(call, "id") == 0)
        inquire(call, (struct inquiry){.read = read_id}, false);
}

static void read_status(struct txn *txn, struct inquiry *inquiry)
{
    inquiry->result = describe_status(&inquiry->instance);
    if (inquiry->instance.status == INSTANCE_COMPLETE)
        inquiry->document = store_get_document(txn, inquiry->instance.seq, SLOT_OUTPUT);
}

void inquire_status(struct binding_call *call)
{
    if (arguments_among(call, "id") == 0)
        inquire(call, (struct inquiry){.read = read_status}, false);
}

static void read_history(struct txn *txn, struct inquiry *inquiry)
{
    const struct instance *instance = &inquiry->instance;
    json_t *steps = json_array(), *events = json_array();

    store_list_steps(txn, instance->seq, describe_step, steps);
    store_list_events(txn, instance->seq, describe_event, events);
    inquiry->result = describe_instance(instance);
    json_object_set_new(inquiry->result, "steps", steps);
    json_object_set_new(inquiry->result, "events", events);
}

void inquire_inspect(struct binding_call *call)
{
    if (arguments_among(call, "id") == 0)
        inquire(call, (struct inquiry){.read = read_history}, true);
}

/* Without a step, the params. */
static void read_document(struct txn *txn, struct inquiry *inquiry)
{
    struct workflow_step step = {inquiry->instance.seq, inquiry->step, .number = SLOT_PARAMS};

    if (step.name.ptr && !store_get_step(txn, &step))
        return;
    inquiry->result = json_object();
    inquiry->document = store_get_document(txn, step.instance, step.number);
}

void inquire_document(struct binding_call *call)
{
    struct inquiry inquiry = {.read = read_document};

    if (arguments_among(call, "id", "step") == 0 && optional_name(call, "step", &inquiry.step) == 0)
        inquire(call, inquiry, false);
}

static void read_page(struct txn *txn, void *context)
{
    struct page_request *listing = context;
    size_t limit = (size_t)listing->limit;
    AUTO_FREE struct instance *page = xcalloc(limit + 1, sizeof *page);
    size_t count =
        store_list_instances(txn, listing->uid, listing->status, listing->after, limit + 1, page);
    json_t *instances = json_array();

    for (size_t i = 0; i < count && i < limit; i++)
        json_array_append_new(instances, describe_instance(&page[i]));
    listing->result = json_pack("{so so*}", "instances", instances, "cursor",
                                count > limit ? text_of(page[limit - 1].id) : NULL);
}

void inquire_list(struct binding_call *call)
{
    const json_t *status = json_object_get(call->arguments, "status");
    struct page_request listing = {
        call->uid, str_index(json_str(status), instance_status_names, INSTANCE_STATUS_COUNT),
        STR(""), .limit = MAX_PAGE};

    if (status && listing.status < 0) {
        call_fail(call, TYPE_ERROR,
                  "status must be queued, running, sleeping, waiting, complete, errored or "
                  "terminated");
        return;
    }
    if (arguments_among(call, "status", "cursor", "limit") < 0 ||
        argument_number(call, "limit", 1, MAX_PAGE, &listing.limit) < 0 ||
        optional_name(call, "cursor", &listing.after) < 0)
        return;
    if (call_check_store(call, await_long_read(&call->pool, read_page, &listing)) == 0)
        call_answer(call, TAKE(listing.result));
    json_decref(listing.result);
}
