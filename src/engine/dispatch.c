#include "engine/dispatch.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/documents.h"
#include "engine/drift.h"
#include "engine/secrets.h"

#include <inttypes.h>
#include <sys/param.h>

/* Takes over the reference to `inputs`, which may be NULL. */
static void add_secrets(struct step *step, json_t *inputs)
{
    const char *name;
    json_t *value;

    json_object_foreach(inputs, name, value)
        json_array_append(step->secrets, value);
    json_decref(inputs);
}

static bool write_referent(const struct resource_view *view, void *context)
{
    struct step *step = context;
    struct buf *out = &step->document;

    if (out->ptr[out->len - 1] != '{')
        buf_putc(out, ',');
    json_write_string(out, view->uid);
    buf_putc(out, ':');
    resource_write(out, step->engine, view);
    return true;
}

/* Starts the call's document with what every verb gets, and leaves it open. */
static struct step *step_new(struct engine *engine, struct txn *txn, enum verb verb,
                             const struct resource *resource)
{
    struct step *step = xmalloc(sizeof *step);
    struct buf *out = &step->document;

    *step = (struct step){
        .engine = engine,
        .verb = verb,
        .generation = resource->generation,
        .fence = resource->fence,
        .document.secret = true,
        .secrets = json_array(),
    };
    step->uid = pool_text(&step->pool, resource->uid);
    step->space = pool_text(&step->pool, resource->space);
    add_secrets(step, inputs_open_kept(engine, resource));

    buf_puts(out, "{\"resource\":");
    resource_write(
        out, engine,
        &(struct resource_view){.offering = resource->offering, .document = resource->document});
    buf_puts(out, ",\"state\":");
    state_write(out, engine, resource);
    buf_puts(out, ",\"parameters\":");
    buf_put(out, resource->parameters.ptr ? resource->parameters : STR("{}"));
    buf_puts(out, ",\"references\":{");
    store_list_referents(txn, resource->uid, write_referent, step);
    buf_putc(out, '}');
    return step;
}

struct step *step_observe(struct engine *engine, struct txn *txn, const char *uid)
{
    struct resource resource;

    if (!resource_load(txn, uid, &resource) || !resource.name || resource.phase != PHASE_IDLE)
        return NULL;
    return step_new(engine, txn, VERB_OBSERVE, &resource);
}

static struct step *step_for(struct work *work, enum verb verb)
{
    const struct operation *op = &work->op;

    work->resource.fence = MAX(work->resource.fence + 1, work->engine->least_fence);
    work->op.due = 0;
    work->op.node = work->engine->node;
    work->op.claim = ++work->engine->claims;

    struct step *step = step_new(work->engine, work->txn, verb, &work->resource);
    step->claim = op->claim;
    step->operation_id = pool_text(&step->pool, op->id);
    add_secrets(step, inputs_open_copy(work->engine, op));
    add_secrets(step, inputs_open_sent(work->engine, op));
    buf_printf(&step->document,
               ",\"operation\":{\"id\":\"%s\",\"action\":\"%s\",\"generation\":%" PRId64
               ",\"fence\":%" PRId64 "}",
               op->id, action_names[op->action], op->generation, step->fence);
    return step;
}

/* The request's private inputs over the kept ones; or NULL, having moved the Operation. */
static json_t *gather_inputs(struct work *work)
{
    const struct operation *op = &work->op;
    bool expired = op->inputs_expire <= clock_now();
    json_auto_t *given = op->input_names.ptr ? inputs_open_copy(work->engine, op) : json_object();
    json_auto_t *kept = inputs_open_kept(work->engine, &work->resource);

    if (op->input_names.ptr && (expired || !given || !inputs_are_comparable(work->engine, op))) {
        work_await_inputs(work, expired ? "expired" : "unavailable");
        return NULL;
    }
    if (work->resource.kept.ptr && !kept && op->action == ACTION_UPDATE && !op->input_names.ptr) {
        work_abandon(work, "private_inputs_lost",
                     "the Host lost the key to this Resource's private inputs; send them again "
                     "with an update");
        return NULL;
    }
    inputs_mark_sent(work, form_by_id(work->engine, op->form)->descriptor, given);
    json_object_update_missing(given, kept);
    return TAKE(given);
}

static struct step *begin_apply(struct work *work)
{
    json_auto_t *inputs = gather_inputs(work);

    if (!inputs)
        return NULL;
    work_run(work);

    struct step *step = step_for(work, VERB_APPLY);
    buf_puts(&step->document, ",\"privateInputs\":");
    json_write(&step->document, inputs);
    return step;
}

struct step *step_begin(struct engine *engine, struct txn *txn, const struct operation *op)
{
    struct work work = {.engine = engine, .txn = txn, .op = *op};

    if (!work_load(&work))
        return NULL;

    bool unsent = op->status == OP_QUEUED || op->resend;
    struct step *step = unsent ? begin_apply(&work) : step_for(&work, VERB_RECONCILE);
    work_save(&work);
    return step;
}

void step_call(struct step *step, struct target *target)
{
    struct outcome *outcome = &step->outcome;
    struct error error;

    buf_putc(&step->document, '}');
    json_auto_t *document = json_parse(buf_str(&step->document), JSON_WRAPPED, &error);
    buf_free(&step->document);
    if (document)
        target->call(target, &(struct call){step->verb, document, step->secrets}, outcome);
    else
        outcome_explain(outcome, VERDICT_UNSENT, "internal_error",
                        "the stored Resource is damaged");

    if (outcome->verdict == VERDICT_UNKNOWN && !outcome->code)
        outcome_explain(outcome, VERDICT_UNKNOWN, "outcome_unknown",
                        "the target cannot tell what the effect was");
    step->engine->calls[step->verb][outcome->verdict]++;
    if (outcome->code)
        log_warn("a call did not succeed", "target", target->name, "verb", verb_names[step->verb],
                 "outcome", verdict_names[outcome->verdict], "resource", step->uid, "operation",
                 step->operation_id, "code", outcome->code, "error", outcome->message);
}

void step_record_in(struct txn *txn, const struct step *step)
{
    const struct outcome *outcome = &step->outcome;
    struct work work = {.engine = step->engine, .txn = txn};

    if (!store_get_operation(txn, step->operation_id, &work.op) ||
        work.op.node != step->engine->node || work.op.claim != step->claim || !work_load(&work) ||
        work.resource.fence != step->fence)
        return;

    if (outcome->verdict == VERDICT_SUCCEEDED || outcome->verdict == VERDICT_FAILED) {
        work_finish(&work, outcome);
    } else {
        resource_absorb(step->engine, txn, &work.resource, outcome);
        if (outcome->verdict == VERDICT_RETRY && step->verb == VERB_RECONCILE)
            work_allow_resend(&work);
        else if (outcome->verdict == VERDICT_UNSENT)
            work_abandon(&work, outcome->code, outcome->message);
        else
            work_doubt(&work, outcome->code, outcome->message);
    }
    work_save(&work);
}

static void record_outcome(struct txn *txn, void *step)
{
    step_record_in(txn, step);
}

static void record_observation(struct txn *txn, void *context)
{
    const struct step *step = context;
    struct resource resource;

    if (!resource_load(txn, step->uid, &resource) || resource.generation != step->generation)
        return;
    resource_absorb(step->engine, txn, &resource, &step->outcome);
    resource_save(step->engine, txn, &resource);
    drift_note(txn, &resource);
    if (is_v1_space(resource.space))
        step->engine->follow_v1(&(struct work){step->engine, txn, .resource = resource});
}

enum store_result step_record(struct step *step)
{
    AUTO_POOL pool = {0};

    if (step->verb != VERB_OBSERVE)
        return store_write(step->engine->store, &pool, record_outcome, step);
    if (step->outcome.verdict != VERDICT_SUCCEEDED ||
        !(step->outcome.observed || step->outcome.output || step->outcome.state))
        return STORE_OK;
    return store_write(step->engine->store, &pool, record_observation, step);
}

void step_free(struct step *step)
{
    if (!step)
        return;
    buf_free(&step->document);
    json_decref(step->secrets);
    outcome_free(&step->outcome);
    pool_free(&step->pool);
    free(step);
}
