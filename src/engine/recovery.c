#include "engine/recovery.h"

#include "base/clock.h"
#include "base/id.h"
#include "engine/secrets.h"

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

static void recover(struct work *work)
{
    struct operation *op = &work->op;

    if (op->status == OP_RUNNING)
        work_doubt(work, "interrupted", "the Host stopped while this Operation was running");
    if (op->status == OP_RECONCILING) {
        op->due = clock_now();
        return;
    }

    json_auto_t *copy = inputs_open_copy(work->engine, op);
    if ((op->inputs.ptr && !copy) || !inputs_are_comparable(work->engine, op))
        work_await_inputs(work, "unavailable");
}

void recover_operations(struct engine *engine, struct txn *txn, bool keys_replaced)
{
    AUTO_FREE struct batch *batch = xmalloc(sizeof *batch);
    struct pool *outer = txn_pool(txn);
    struct operation_filter filter = {
        .statuses = 1U << OP_RUNNING | 1U << OP_RECONCILING,
        .before = INT64_MAX,
        .limit = BATCH,
    };

    if (keys_replaced)
        filter.statuses |= 1U << OP_QUEUED | 1U << OP_WAITING_INPUT;
    do {
        AUTO_POOL pool = {0};

        txn_use_pool(txn, &pool);
        batch->count = 0;
        store_list_operations(txn, &filter, collect, batch);
        for (size_t i = 0; i < batch->count; i++) {
            struct work work = {.engine = engine, .txn = txn, .op = batch->ops[i]};

            filter.before = id_seq(work.op.id);
            if (work_load(&work)) {
                recover(&work);
                work_save(&work);
            }
        }
        txn_use_pool(txn, outer);
    } while (batch->count == BATCH);
}
