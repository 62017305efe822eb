/* What a start does to the Operations that the last run left unfinished. */
#pragma once

#include "engine/engine.h"

/*
 * Whatever may have been sent is reconciled at once: after a restore, that is everything. With new
 * keys, the unsent are reviewed too.
 */
void recover_operations(struct engine *engine, struct txn *txn, enum engine_mode mode);

/* The same for the calls of nodes that have left a cluster. Returns whether there were any. */
bool recover_orphans(struct engine *engine, struct txn *txn);
