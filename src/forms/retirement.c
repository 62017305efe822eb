/* Proof that code has stopped, which a delete needs before it may succeed. */
#include "apps/catalog.h"
#include "apps/duties.h"
#include "forms/serving.h"
#include "store/claims.h"

struct retirement {
    const char *worker, *uid;
    bool confirmed;
};

static void retire(void *argument)
{
    struct retirement *retirement = argument;

    retirement->confirmed = retirement->worker
                                ? versions_retire(retirement->worker, retirement->uid)
                                : duties_halt(retirement->uid);
}

static bool confirm(struct retirement retirement, struct outcome *outcome)
{
    loop_call(retire, &retirement);
    if (!retirement.confirmed)
        outcome_explain(outcome, VERDICT_UNKNOWN, "retirement_unconfirmed",
                        "the Host has not yet seen the code stop on every node");
    return retirement.confirmed;
}

bool confirm_retirement(const char *worker, const char *uid, struct outcome *outcome)
{
    return confirm((struct retirement){worker, .uid = uid}, outcome);
}

bool confirm_halt(const char *owner, struct outcome *outcome)
{
    return confirm((struct retirement){.uid = owner}, outcome);
}

static void release(struct txn *txn, void *uid)
{
    store_drop_claims(txn, uid);
}

void end_by_releasing_claims(const struct edge_call *call, struct outcome *outcome)
{
    if (edge_write(call, outcome, release, (void *)call->uid))
        outcome->verdict = VERDICT_SUCCEEDED;
}
