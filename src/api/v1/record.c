/* Keeps what v1 shows of a Resource in step with the engine, in the engine's own commits. */
#include "api/v1/lane.h"
#include "base/clock.h"
#include "store/claims.h"
#include "store/survey.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MAX_MESSAGE_BYTES = 4096
};

struct revising {
    struct txn *txn;
    const struct resource *resource;
    struct v1_resource record;
    struct v1_form form;
    json_t *document, *status;
    json_t *ready; /* the condition, or NULL to leave it as it is */
    bool bad_outputs;
};

static json_t *message_of(const char *text)
{
    struct str cut = {text, strnlen(text, MAX_MESSAGE_BYTES)};

    return *text ? json_stringn(text, utf8_valid_length(cut)) : json_string("it failed");
}

static json_t *condition(const char *type, bool holds, const char *reason)
{
    return json_pack("{ss ss ss}", "type", type, "status", holds ? "True" : "False", "reason",
                     reason);
}

static json_t *not_ready(const char *reason, const char *host_reason, const char *message)
{
    json_t *ready = condition("Ready", false, reason);

    json_object_set_new(ready, "hostReason", json_string(host_reason));
    json_object_set_new(ready, "message", message_of(message));
    return ready;
}

/* Takes over `next`, and gives it the time since which it has had its status. */
static void add_condition(json_t *conditions, const json_t *before, json_t *next)
{
    AUTO_BUF now = {0};
    const json_t *old;
    size_t i;

    clock_format(&now, clock_now());
    const char *since = now.ptr;
    json_array_foreach(before, i, old)
        if (member_is(old, "type", json_get_text(next, "type")) &&
            member_is(old, "status", json_get_text(next, "status")))
            since = json_get_text(old, "lastTransitionTime");
    json_object_set_new(next, "lastTransitionTime", json_string(since));
    json_array_append_new(conditions, next);
}

static void show_conditions(struct revising *r)
{
    const json_t *before = json_object_get(r->status, "conditions");
    json_t *ready = TAKE(r->ready) ?: json_deep_copy(json_array_get(before, 0));
    json_t *conditions = json_array();
    bool drifted = member_is(ready, "reason", "ExternalChange");

    add_condition(conditions, before, ready ?: condition("Ready", false, "Provisioning"));
    if (drifted)
        add_condition(conditions, before, condition("Drifted", true, "ExternalChange"));
    if (r->resource->phase == PHASE_PENDING)
        add_condition(conditions, before, condition("Reconciling", true, "Provisioning"));
    if (r->resource->phase == PHASE_DELETING)
        add_condition(conditions, before, condition("Deleting", true, "Provisioning"));
    json_object_set_new(r->status, "conditions", conditions);
}

/* Outputs that break their schema are not shown. One that is assigned keeps its first value. */
static bool show_outputs(struct revising *r, struct violation *violation)
{
    const struct schema *schema = r->form.definition->schemas[STAGE_OUTPUT];
    json_auto_t *outputs = schema ? json_from_store(r->txn, r->resource->output) : NULL;
    AUTO_BUF name = {0};
    json_t *constraint;
    size_t i;

    if (!outputs)
        return true;
    json_array_foreach(v1_form_member(&r->form, "constraints"), i, constraint)
        if (member_is(constraint, "kind", "hostAssigned") &&
            json_pointer_next(json_get_text(constraint, "output"), &name))
            json_object_set(outputs, name.ptr,
                            json_object_get(json_object_get(r->status, "outputs"), name.ptr));
    if (!schema_validate(schema, outputs, violation))
        return false;
    json_object_set(r->status, "outputs", outputs);
    return true;
}

static void show_health(struct revising *r)
{
    struct violation violation;
    struct summary summary;

    if (store_get_summary(r->txn, r->record.uid, &summary) && summary.drifted) {
        r->ready =
            not_ready("ExternalChange", "drifted", "the target differs from the desired state");
    } else if (show_outputs(r, &violation)) {
        r->ready = condition("Ready", true, "Available");
    } else {
        AUTO_FREE char *why = xasprintf("the target's outputs break the outputSchema: %s %s",
                                        violation.pointer, violation.message);

        r->ready = not_ready("Provisioning", "invalid_outputs", why);
        r->bad_outputs = true;
    }
}

static void commit_wanted(struct revising *r)
{
    json_auto_t *wanted = json_from_store(r->txn, r->record.wanted);
    json_t *spec = json_object_get(wanted, "spec");

    if (!r->record.generation || !json_same(spec, json_object_get(r->document, "spec")))
        r->record.generation++;
    json_object_set(r->document, "spec", spec);
    json_object_del(wanted, "spec");
    r->record.held = wanted ? json_to_pool(txn_pool(r->txn), wanted) : r->record.wanted;
}

/* A create that left something behind becomes a Resource, so that it can be deleted. */
static void settle(struct revising *r, const struct operation *op)
{
    bool succeeded = op->status == OP_SUCCEEDED;

    if (succeeded || op->action == ACTION_CREATE)
        commit_wanted(r);
    r->record.wanted = (struct str){0};
    store_drop_claims(r->txn, r->record.uid);
    claims_take(r->txn, r->record.uid, r->record.held);
    if (succeeded) {
        show_health(r);
        return;
    }
    /* A client derives its key from its request, so it could otherwise never try again. */
    store_v1_drop_replay_of(r->txn, r->record.uid, op->id);
    if (op->effect == EFFECT_PARTIAL) {
        show_outputs(r, &(struct violation){0});
        r->ready = not_ready("Provisioning", "partial_failure", op->message);
    }
}

static void set_counter(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_sprintf("%" PRId64, MAX(value, 1)));
}

static void save(struct revising *r, bool was_shown)
{
    struct pool *pool = txn_pool(r->txn);
    json_t *metadata = json_object_get(r->document, "metadata");

    show_conditions(r);
    set_counter(metadata, "generation", r->record.generation);
    set_counter(r->status, "observedGeneration", r->record.generation);
    json_object_set_new(metadata, "uid", json_string(r->record.uid));
    if (!was_shown)
        r->record.revision = 1;
    else if (!str_equal(json_to_pool(pool, r->document), r->record.document))
        r->record.revision++;
    set_counter(metadata, "revision", r->record.revision);
    r->record.document = json_to_pool(pool, r->document);
    store_v1_put_resource(r->txn, &r->record);
}

static json_t *failure(const struct operation *op, const char *code, const char *host_code,
                       const char *message)
{
    return json_pack("{s{ss so ss sb so}}", "error", "code", code, "message", message_of(message),
                     "requestId", op->id, "retryable", false, "hostCode", message_of(host_code));
}

/* Takes over `outcome`. NULL stands for the engine's own failure. */
static void conclude(struct txn *txn, const struct operation *op, json_t *outcome)
{
    json_auto_t *document =
        v1_operation_document(op, outcome ?: failure(op, v1_code_of(op), op->reason, op->message));

    store_v1_add_result(txn, op->id, json_to_pool(txn_pool(txn), document));
}

static json_t *outcome_of(const struct revising *r, const struct operation *op)
{
    if (op->status != OP_SUCCEEDED)
        return NULL;
    if (!r->bad_outputs)
        return json_pack("{s{sO}}", "result", "resource", r->document);
    return failure(op, "internal_error", "invalid_outputs",
                   json_string_value(json_pointer_get(r->status, "/conditions/0/message")));
}

static void forget(const struct work *work)
{
    const struct operation *op = &work->op;
    bool deleted = op->action == ACTION_DELETE;

    store_v1_drop_resource(work->txn, op->resource_uid);
    store_v1_drop_replays(work->txn, op->resource_uid, deleted ? op->id : "");
    store_drop_claims(work->txn, op->resource_uid);
    conclude(work->txn, op, deleted ? json_pack("{s{sb}}", "result", "deleted", true) : NULL);
    if (!deleted)
        work_discard(work);
}

/* `work` has no Operation after an observation. */
static void follow(const struct work *work, struct v1_resource *record)
{
    const struct operation *op = &work->op;
    struct revising r = {work->txn, &work->resource, .record = *record};
    bool ended = op->id && op_status_is_terminal(op->status);

    if (!work->resource.name ||
        (ended && op->action == ACTION_CREATE && op->effect == EFFECT_NONE)) {
        forget(work);
        record->uid = NULL;
        return;
    }

    json_auto_t *document = r.document = json_from_store(r.txn, record->document);
    if (!document || !v1_form_get(r.txn, record->form, NULL, &r.form))
        return;
    r.status = json_object_get(document, "status");
    if (ended)
        settle(&r, op);
    else if (op->id)
        claims_take(r.txn, record->uid, record->wanted);
    else
        show_health(&r);
    save(&r, record->generation > 0);
    if (ended)
        conclude(r.txn, op, outcome_of(&r, op));
    *record = r.record;
}

void v1_follow(struct work *work)
{
    struct v1_resource record;

    if (store_v1_get_resource(work->txn, work->resource.uid, &record))
        follow(work, &record);
}

void record_accept(struct task *task, struct v1_resource *record, const struct operation *op)
{
    struct work work = {.engine = task->engine, .txn = task->txn, .op = *op};

    record->uid = op->resource_uid;
    if (resource_load(task->txn, record->uid, &work.resource))
        follow(&work, record);
}

void record_answer(struct exchange *exchange, const struct v1_resource *record)
{
    exchange->revision = record->revision;
    buf_put(&exchange->out, record->document);
}
