/* Proof that code has stopped, which a delete needs before it may succeed. */
#include "apps/catalog.h"
#include "forms/serving.h"

struct retirement {
    const char *worker, *uid;
    bool confirmed;
};

static void retire(void *argument)
{
    struct retirement *retirement = argument;

    retirement->confirmed = versions_retire(retirement->worker, retirement->uid);
}

bool confirm_retirement(const char *worker, const char *uid, struct outcome *outcome)
{
    struct retirement retirement = {worker, uid, false};

    loop_call(retire, &retirement);
    if (!retirement.confirmed)
        outcome_explain(outcome, VERDICT_UNKNOWN, "retirement_unconfirmed",
                        "the Host has not yet seen the code stop on every node");
    return retirement.confirmed;
}
