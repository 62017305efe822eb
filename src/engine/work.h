/*
 * An Operation and its Resource, as they change together inside one transaction.
 *
 * 1. A Resource has at most one unfinished Operation: its last.
 * 2. Every change of status goes through work_move(), and so through the specification's table.
 *    Several moves may share a commit.
 * 3. An unknown effect never ends an Operation, and never waits for input.
 * 4. `running` is committed before a target is called, and an outcome counts only while its call
 *    still has the Operation: its claim stands, and the fence is the one that it was given.
 *
 *   queued         accepted (change.c), or replenished (operations.c)
 *   running        taken for `apply` (dispatch.c), or applied in the store (change.c)
 *   reconciling    work_doubt(): a call left its effect unknown, or the Host restarted
 *   waiting_input  work_await_inputs()
 *   succeeded      work_finish()
 *   failed         work_finish(), work_fail()
 */
#pragma once

#include "engine/engine.h"

struct work {
    struct engine *engine;
    struct txn *txn;
    struct operation op;
    struct resource resource;
};

/* Given `op`, which is unfinished, loads its Resource. */
bool work_load(struct work *work);
void work_save(struct work *work);
/* After a saved create that failed with no effect: deletes its Resource, with no call. */
void work_discard(const struct work *failed);

/* Clears what belonged to the old status: its reason, and its place in the executor's queue. */
void work_move(struct work *work, enum op_status to, enum effect effect);
/* Moves to `running` from any unfinished status, by legal steps. */
void work_run(struct work *work);

/* Ends a running or reconciling Operation, whose outcome succeeded or failed. */
void work_finish(struct work *work, const struct outcome *outcome);
/* Ends any unfinished Operation. */
void work_fail(struct work *work, enum effect effect, const char *code, const char *message);
/* The effect is unknown: reconcile after a pause that grows with each attempt. */
void work_doubt(struct work *work, const char *code, const char *message);
/* For a reconciling Operation: applying again has been shown to be safe. */
void work_allow_resend(struct work *work);
/*
 * The next step is provably unsent and cannot be sent. That fails the Operation, unless an earlier
 * attempt may have had an effect.
 */
void work_abandon(struct work *work, const char *code, const char *message);
/* Drops the private inputs of an unsent step, and waits for them if they can still be compared. */
void work_await_inputs(struct work *work, const char *reason);

/* Extends the Operation's retention to a full replay window from its last move. */
void work_retain(struct work *work);
/* Takes over the `observed` and `output` of an outcome, whatever its verdict. */
void resource_show(struct txn *txn, struct resource *resource, const struct outcome *outcome);
/* Takes over what a target saw, and its note. */
void resource_absorb(struct engine *engine, struct txn *txn, struct resource *resource,
                     const struct outcome *outcome);
