/*
 * The published Edge Forms. A change that is only rows is applied as it is accepted; `perform` does
 * the others. It may be repeated after a crash, so it converges from wherever it had got to.
 */
#pragma once

#include "apps/records.h"
#include "engine/forms.h"

/* Borrowed from the call's document. */
struct edge_call {
    enum action action; /* not for `observe` */
    const char *uid, *space;
    int64_t fence;
    const json_t *resource, *spec, *observed;
    const json_t *references; /* UID: Resource */
    const json_t *state, *private_inputs;
    size_t secret_count; /* of the private values that the Host holds for it */
};

/* So that a slow origin or migration holds up no deployment. */
enum edge_lane {
    LANE_QUICK,
    LANE_SLOW,
    LANE_CERTIFICATES,
    LANE_COUNT
};

struct edge_form {
    const char *descriptor; /* its path in the project */
    struct behaviour behaviour;
    enum edge_lane lane;
    /* Both block, on a thread of the lane, and either may be NULL. loop_call() reaches the loop. */
    void (*perform)(const struct edge_call *call, struct outcome *outcome);
    void (*observe)(const struct edge_call *call, struct outcome *outcome);
};

int edge_forms_serve(struct engine *engine, struct error *error);

/* For a `perform` that takes long: the Host is stopping, so it should end as VERDICT_UNKNOWN. */
bool edge_is_stopping(void);

/* False once a later call has taken over. */
bool edge_call_stands(struct txn *txn, const struct edge_call *call);
/*
 * Commits `run`, but only while the call's fence stands, so that a call that has been superseded
 * changes nothing. If it returns false, the outcome is set.
 */
bool edge_write(const struct edge_call *call, struct outcome *outcome, transaction *run,
                void *context);

/* The same, for as long as `some`, which removes a few rows, says that more are left. */
bool edge_purge(const struct edge_call *call, struct outcome *outcome,
                bool (*some)(struct txn *txn, const char *uid));
