#include "engine/recovery.h"

#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "engine/contracts.h"
#include "engine/secrets.h"
#include "store/cluster.h"

#include <inttypes.h>
#include <sys/param.h>

#define ERA "era"
#define LEAST_FENCE "least fence"

enum {
    BATCH = 256
};

struct batch {
    struct operation ops[BATCH];
    size_t count;
};

static bool collect(const struct operation *op, void *context)
{
    struct batch *batch = context;

    batch->ops[batch->count++] = *op;
    return true;
}

void recovery_load(struct engine *engine, struct txn *txn)
{
    str_to_uint(str_of(store_get_meta(txn, LEAST_FENCE) ?: ""), INT64_MAX, &engine->least_fence);
}

/*
 * A fence rises by one for each commit, so it never overtakes the clock's microseconds. Those are
 * then past every fence of the old Host, and of any Host restored earlier, however many there were.
 * The leap is for a clock that is wrong. Both leave fences below 2^53, which JSON can hold.
 * Each Resource follows at its next call, since a failover cannot wait for a million rows.
 */
static void raise_fences(struct engine *engine, struct txn *txn)
{
    int64_t now = MIN(clock_now() * 1000, INT64_C(1) << 52), least = engine->least_fence;

    engine->least_fence = now > least ? now : least + (INT64_C(1) << 32);
    store_put_meta(txn, LEAST_FENCE, pool_printf(txn_pool(txn), "%" PRId64, engine->least_fence));
}

/* Since the copy, the old Host may have sent it, with inputs that the Resource must keep. */
static void assume_sent(struct work *work)
{
    json_auto_t *inputs = inputs_open_copy(work->engine, &work->op);
    struct form_record record;

    if (inputs && store_get_form_by_id(work->txn, work->op.form, &record)) {
        struct descriptor *descriptor = contract_descriptor(&record);

        if (descriptor)
            inputs_mark_sent(work, descriptor, inputs);
        descriptor_free(descriptor);
    }
    work_doubt(work, "restored",
               "this Operation was unfinished in a backup or a copy of the store");
}

static bool has_lost_inputs(const struct engine *engine, const struct operation *op)
{
    json_auto_t *copy = inputs_open_copy(engine, op);

    return (op->inputs.ptr && !copy) || !inputs_are_comparable(engine, op);
}

static void recover(struct work *work, enum engine_mode mode)
{
    struct operation *op = &work->op;

    if (mode == ENGINE_RESTORE)
        assume_sent(work);
    if (op->status == OP_RUNNING)
        work_doubt(work, "interrupted", "the Host stopped while this Operation was running");
    if (op->status == OP_RECONCILING) {
        op->due = clock_now();
        op->node = op->claim = 0;
    } else if (has_lost_inputs(work->engine, op)) {
        work_await_inputs(work, "unavailable");
    }
}

static bool can_stay(const struct engine *engine, const struct operation *op, enum engine_mode mode)
{
    /* Another node may well be making the call. See recover_orphans(). */
    if (op->node && store_is_shared(engine->store) && mode != ENGINE_RESTORE)
        return true;
    return mode == ENGINE_REPLACE_KEYS && op->status == OP_QUEUED && !has_lost_inputs(engine, op);
}

void recover_operations(struct engine *engine, struct txn *txn, enum engine_mode mode)
{
    AUTO_FREE struct batch *batch = xmalloc(sizeof *batch);
    struct pool *outer = txn_pool(txn);
    struct operation_filter filter = {
        .statuses = 1U << OP_RUNNING | 1U << OP_RECONCILING,
        .before = INT64_MAX,
        .limit = BATCH,
    };

    if (mode == ENGINE_RESTORE || mode == ENGINE_REPLACE_KEYS)
        filter.statuses |= 1U << OP_QUEUED | 1U << OP_WAITING_INPUT;
    do {
        AUTO_POOL pool = {0};

        txn_use_pool(txn, &pool);
        batch->count = 0;
        store_list_operations(txn, &filter, collect, batch);
        for (size_t i = 0; i < batch->count; i++) {
            struct work work = {.engine = engine, .txn = txn, .op = batch->ops[i]};

            filter.before = id_seq(work.op.id);
            if (!can_stay(engine, &work.op, mode) && work_load(&work)) {
                recover(&work, mode);
                work_save(&work);
            }
        }
        txn_use_pool(txn, outer);
    } while (batch->count == BATCH);
}

void recover_restored(struct engine *engine, struct txn *txn, const char *id)
{
    store_put_meta(txn, ERA, id);
    raise_fences(engine, txn);
    recover_operations(engine, txn, ENGINE_RESTORE);
}

void recover_copy(struct engine *engine, struct txn *txn)
{
    log_warn("the store has been copied or moved, so its unfinished Operations are reconciled; "
             "if it is an old copy, revoke again the tokens and grants that were revoked since");
    recover_restored(engine, txn, id_new(txn_pool(txn), 'h'));
    store_announce(txn, 0);
}

const char *recovery_era(const struct engine *engine, struct txn *txn)
{
    return store_get_meta(txn, ERA) ?: engine->host_id;
}

bool recover_orphans(struct engine *engine, struct txn *txn)
{
    struct work work = {.engine = engine, .txn = txn};
    bool any = false;

    for (; store_next_orphan(txn, &work.op) && work_load(&work); any = true) {
        recover(&work, ENGINE_SERVE);
        work_save(&work);
    }
    return any;
}
