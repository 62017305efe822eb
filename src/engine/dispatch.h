/* One call to a target, from the commit that allows it to the commit that records its outcome. */
#pragma once

#include "engine/forms.h"

struct step {
    struct engine *engine;
    enum verb verb;
    const char *operation_id; /* NULL for an observation */
    const char *uid, *space;
    int64_t generation, fence, claim;
    struct buf document;
    json_t *secrets;
    struct outcome outcome;
    struct pool pool;
};

/*
 * In a write: takes an Operation that is due. Returns its next call, to be made only after the
 * commit; or NULL if it turned out to have none, and was moved elsewhere.
 */
struct step *step_begin(struct engine *engine, struct txn *txn, const struct operation *op);
/* In a read: an observation of the Resource, or NULL unless it is idle. */
struct step *step_observe(struct engine *engine, struct txn *txn, const char *uid);

/* Calls the target. In no transaction. */
void step_call(struct step *step, struct target *target);
/* Commits the outcome, unless the Resource has moved on. After a failure it may be repeated. */
enum store_result step_record(struct step *step);
/* The same in a write, for a step that has an Operation. */
void step_record_in(struct txn *txn, const struct step *step);
void step_free(struct step *step);
