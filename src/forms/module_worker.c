/* ModuleWorker: only an identity. Its Deployment keeps its `observed` up to date. */
#include "forms/edge.h"

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    (void)txn;
    outcome->verdict = VERDICT_SUCCEEDED;
    if (change->action == ACTION_CREATE)
        outcome->observed = json_pack("{sn sb}", "activeDeploymentUid", "ready", false);
}

const struct edge_form module_worker = {"forms/edge/module-worker-0.3.0.json",
                                        .behaviour.apply = apply};
