/* The messages that a slot holds, and their settlement. */
#pragma once

#include "apps/handlers.h"
#include "apps/queues/queues.h"

/* The first choice for a message is final, even if its commit fails: it is then made again. */
struct choice {
    enum {
        UNSETTLED,
        ACKNOWLEDGE,
        RETRY
    } kind;
    int64_t delay; /* negative for the consumer's own */
    bool durable;
};

struct batch {
    const char *id; /* unguessable */
    const struct duty *duty;
    const char *queue, *queue_name;
    struct message messages[QUEUE_MAX_BATCH]; /* `body` has only its length */
    struct choice choices[QUEUE_MAX_BATCH];
    size_t count;
    struct buf bodies;
    struct pool pool;

    struct handler_call call;
    int settling; /* calls from the handler that are under way */
    struct waiters settled;
};

void batch_free(struct batch *batch);

/* For fibers. The handler may settle messages until this returns. */
enum handler_end batch_deliver(struct batch *batch, const char *worker);

/* The choices that one commit makes durable. */
struct settlement {
    struct batch *batch;
    bool includes[QUEUE_MAX_BATCH];
    uint64_t fates[FATE_COUNT];
};

/* Makes the choice for each message that has none, and includes all that are not durable. */
void settlement_choose_rest(struct settlement *settlement, struct choice choice);
/* In a write that rests on the batch's duty. */
void settlement_apply(struct txn *txn, struct settlement *settlement,
                      const struct queue_row *queue);
/* After its commit. */
void settlement_confirm(struct settlement *settlement);
