/*
 * Private inputs and targets' state. Of a request's private inputs the store holds
 *
 *   the tag       a keyed hash, to compare a replay or a replenishment; as long as the Operation
 *   the copy      sealed, for the target; until it expires or the Operation ends
 *   kept values   those that the descriptor marks `kept`: sealed with the Operation once they are
 *                 sent, and with the Resource once it ends
 */
#pragma once

#include "engine/problem.h"
#include "engine/work.h"
#include "wire/descriptor.h"

/* Records the names and the tag of a new Operation's inputs, which may be NULL, and a copy. */
void inputs_accept(struct work *work, const json_t *inputs);
/* Seals a fresh copy. */
void inputs_hold(struct work *work, const json_t *inputs);
void inputs_drop(struct operation *op);

/* False if the tag was made under a key that has been lost. */
bool inputs_are_comparable(const struct engine *engine, const struct operation *op);
/* Refuses if they are not. */
int inputs_require_comparable(const struct engine *engine, const struct operation *op,
                              struct problem *problem);
bool inputs_match(const struct engine *engine, const struct operation *op, const json_t *inputs);

/* Each returns a new object, or NULL if there is nothing or it will not open. */
json_t *inputs_open_copy(const struct engine *engine, const struct operation *op);
json_t *inputs_open_sent(const struct engine *engine, const struct operation *op);
json_t *inputs_open_kept(const struct engine *engine, const struct resource *resource);

/* Before `inputs` are sent: sets aside those that the Resource will keep. */
void inputs_mark_sent(struct work *work, const struct descriptor *descriptor, const json_t *inputs);
/* Once the Operation has ended: hands those to the Resource, and drops the rest. */
void inputs_retire(struct work *work);

struct str state_seal(const struct engine *engine, struct pool *pool,
                      const struct resource *resource, const json_t *state);
/* Appends it as JSON: null if there is none or it will not open. */
void state_write(struct buf *out, const struct engine *engine, const struct resource *resource);
