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

    if (!worker_refresh(retirement->worker))
        return;
    versions_halt(retirement->uid);
    retirement->confirmed = !fiber_is_cancelled();
}

bool confirm_retirement(const char *worker, const char *uid, struct outcome *outcome)
{
    struct retirement retirement = {worker, uid, false};

    loop_call(retire, &retirement);
    if (!retirement.confirmed)
        outcome_explain(outcome, VERDICT_UNKNOWN, "retirement_unconfirmed",
                        "the Host has not yet seen the code stop");
    return retirement.confirmed;
}
