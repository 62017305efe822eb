#include "engine/work.h"

#include "base/clock.h"
#include "base/id.h"
#include "engine/documents.h"
#include "engine/secrets.h"

#include <assert.h>
#include <sys/param.h>

enum {
    FIRST_PAUSE_MILLISECONDS = 250,
    LONGEST_PAUSE_MILLISECONDS = 60000
};

#define TO(status) (1U << OP_##status)

/* Host API v2, HTTP section 5. */
static const unsigned next_statuses[OP_STATUS_COUNT] = {
    [OP_QUEUED] = TO(RUNNING) | TO(WAITING_INPUT),
    [OP_RUNNING] = TO(SUCCEEDED) | TO(FAILED) | TO(RECONCILING) | TO(WAITING_INPUT),
    [OP_WAITING_INPUT] = TO(QUEUED),
    [OP_RECONCILING] = TO(RUNNING) | TO(SUCCEEDED) | TO(FAILED),
};

#define WITH(effect) (1U << EFFECT_##effect)

static const unsigned status_effects[OP_STATUS_COUNT] = {
    [OP_QUEUED] = WITH(NONE),        [OP_RUNNING] = WITH(UNKNOWN),
    [OP_WAITING_INPUT] = WITH(NONE), [OP_RECONCILING] = WITH(UNKNOWN),
    [OP_SUCCEEDED] = WITH(COMPLETE), [OP_FAILED] = WITH(NONE) | WITH(PARTIAL),
};

bool work_load(struct work *work)
{
    if (resource_load(work->txn, work->op.resource_uid, &work->resource) && work->resource.name)
        return true;
    txn_break(work->txn, "an unfinished Operation has no Resource");
    return false;
}

void work_save(struct work *work)
{
    resource_save(work->engine, work->txn, &work->resource);
    store_put_operation(work->txn, &work->op);
    /* Whoever submits a change sees for itself how far it got in its first commit. */
    if (work->op.revision > 1 && op_status_is_terminal(work->op.status) &&
        is_v1_space(work->op.space))
        work->engine->follow_v1(work);
}

void work_discard(const struct work *failed)
{
    struct work work = *failed;
    struct operation *op = &work.op;

    op->id = work.resource.last_operation = id_new(txn_pool(work.txn), 'o');
    op->previous = id_seq(failed->op.id);
    op->action = ACTION_DELETE;
    op->generation = ++work.resource.generation;
    op->replay_key = str_of(op->id);
    op->revision = 0;
    op->status = OP_RUNNING;
    work_finish(&work, &(struct outcome){.verdict = VERDICT_SUCCEEDED});
    work_save(&work);
}

void work_move(struct work *work, enum op_status to, enum effect effect)
{
    struct operation *op = &work->op;
    int64_t now = clock_now();

    assert(next_statuses[op->status] & 1U << to);
    assert(status_effects[to] & 1U << effect);
    op->status = to;
    op->effect = effect;
    op->updated_at = MAX(op->updated_at, now);
    op->reason = op->message = NULL;
    op->due = to == OP_QUEUED ? now : 0;
    op->node = op->claim = 0;
    op->resend = false;
}

void work_run(struct work *work)
{
    if (work->op.status == OP_WAITING_INPUT)
        work_move(work, OP_QUEUED, EFFECT_NONE);
    if (work->op.status != OP_RUNNING)
        work_move(work, OP_RUNNING, EFFECT_UNKNOWN);
}

void work_retain(struct work *work)
{
    int64_t until = work->op.updated_at + work->engine->settings->replay_window_seconds * 1000;

    work->op.retain_until = work->resource.retain_until = MAX(until, work->resource.retain_until);
}

static void explain(struct work *work, const char *code, const char *message)
{
    struct pool *pool = txn_pool(work->txn);

    work->op.reason = pool_copy(pool, code, utf8_valid_length(str_of(code)));
    work->op.message = pool_copy(pool, message, utf8_valid_length(str_of(message)));
}

void resource_show(struct txn *txn, struct resource *resource, const struct outcome *outcome)
{
    if (outcome->observed)
        resource->observed = json_to_pool(txn_pool(txn), outcome->observed);
    if (outcome->output)
        resource->output = json_to_pool(txn_pool(txn), outcome->output);
    if (outcome->observed || outcome->output)
        resource->observed_at = clock_now();
}

void resource_absorb(struct engine *engine, struct txn *txn, struct resource *resource,
                     const struct outcome *outcome)
{
    if (outcome->state)
        resource->state = state_seal(engine, txn_pool(txn), resource, outcome->state);
    if (outcome->verdict == VERDICT_SUCCEEDED || outcome->verdict == VERDICT_FAILED)
        resource_show(txn, resource, outcome);
}

static void succeed(struct work *work)
{
    struct resource *resource = &work->resource;

    work_move(work, OP_SUCCEEDED, EFFECT_COMPLETE);
    resource->phase = PHASE_IDLE;
    resource->observed_generation = work->op.generation;
    resource->observed_at = work->op.updated_at;
    /* Until now, the target may still have used what an earlier spec referred to. */
    if (work->op.action != ACTION_CREATE)
        store_drop_links_before(work->txn, resource->uid, work->op.generation);
}

void work_finish(struct work *work, const struct outcome *outcome)
{
    struct resource *resource = &work->resource;
    struct operation *op = &work->op;

    resource_absorb(work->engine, work->txn, resource, outcome);
    if (outcome->verdict == VERDICT_SUCCEEDED) {
        succeed(work);
    } else {
        work_move(work, OP_FAILED, outcome->effect);
        explain(work, outcome->code, outcome->message);
        resource->phase = PHASE_ERROR;
    }
    inputs_retire(work);
    work_retain(work);
    if (op->action == ACTION_DELETE && op->status == OP_SUCCEEDED) {
        resource->name = NULL;
        resource->state = resource->kept = (struct str){0};
    }
    /* One that ends in the transaction that accepted it was never counted. */
    if (op->revision > 0)
        store_add_space_load(work->txn, op->space, -1);
}

void work_fail(struct work *work, enum effect effect, const char *code, const char *message)
{
    struct outcome outcome = {.effect = effect};

    outcome_explain(&outcome, VERDICT_FAILED, code, "%s", message);
    work_run(work);
    work_finish(work, &outcome);
    outcome_free(&outcome);
}

void work_doubt(struct work *work, const char *code, const char *message)
{
    struct operation *op = &work->op;
    int64_t pause = (int64_t)FIRST_PAUSE_MILLISECONDS << MIN(op->attempts, 16);

    work_run(work);
    work_move(work, OP_RECONCILING, EFFECT_UNKNOWN);
    explain(work, code, message);
    op->due = clock_now() + MIN(pause, LONGEST_PAUSE_MILLISECONDS);
    op->attempts++;
}

void work_allow_resend(struct work *work)
{
    assert(work->op.status == OP_RECONCILING);
    work->op.resend = true;
    work->op.node = work->op.claim = 0;
    work->op.due = clock_now();
}

void work_abandon(struct work *work, const char *code, const char *message)
{
    if (work->op.attempts == 0)
        work_fail(work, EFFECT_NONE, code, message);
    else
        work_doubt(work, code, message);
}

void work_await_inputs(struct work *work, const char *reason)
{
    inputs_drop(&work->op);
    if (!inputs_are_comparable(work->engine, &work->op)) {
        work_abandon(work, "private_inputs_unverifiable",
                     "the Host lost the key that compares this Operation's private inputs");
        return;
    }
    if (work->op.status != OP_QUEUED)
        work_run(work);
    work_move(work, OP_WAITING_INPUT, EFFECT_NONE);
    work->op.reason = reason;
}
