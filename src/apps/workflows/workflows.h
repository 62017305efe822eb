/*
 * DurableWorkflows. An instance is a duty, named by its ID, and each run of that is one execution
 * context, in a process of its own.
 *
 * 1. A context starts only after a commit has made its instance `running`, and any other status is
 *    committed only once that process is gone. So an instance that is not `running` has none.
 * 2. A context's commit counts only while its duty stands, its Workflow is open, and its instance
 *    is not being terminated.
 * 3. An instance always has a next time or an owed run: at the latest the end of its lifetime, and
 *    once it is terminal, of its retention.
 */
#pragma once

#include "apps/duties.h"

#include <stdatomic.h>

#define DURABLE_WORKFLOW EDGE_FORM("DurableWorkflow", "0.3.0")

extern const struct duty_kind workflow_duty;

/* On this node, for metrics. */
extern struct workflow_stats {
    _Atomic uint64_t contexts, crashes;
} workflow_stats;

/* In a write: its Worker's Deployment is new or changed, so queued instances get a turn at once. */
void workflow_resume(struct txn *txn, const char *uid);
/* In a write: removes some of a closed Workflow's instances. Returns whether there may be more. */
bool workflow_purge(struct txn *txn, const char *uid);

void workflows_hear(int64_t form);
