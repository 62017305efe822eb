/* A state is bound to one Host, one UID and one Form URL, and is never read under another. */
#pragma once

#include "provider/values.h"

/* Reports a state that belongs to another Host. */
int state_check_host(struct rpc *rpc, const struct values *state);

/* The Resource that a state stands for. `out` stays NULL only if it has been deleted. */
int state_fetch(tako_resource **out, struct rpc *rpc, const struct values *state);

/* Sets what only the Host can say, but for `phase`. */
void state_set_results(struct values *state, const struct rpc *rpc, const tako_resource *resource);
/* Sets that and all the rest but `spec`. A `form` that is there stays as it was written. */
void state_set_all(struct values *state, const struct rpc *rpc, const tako_resource *resource);

/* 0 if it has none. */
int64_t state_generation(const struct values *state);
