/* What a start does to the Operations that the last run left unfinished. */
#pragma once

#include "engine/engine.h"

/* Before any of these, and on each connection to a server: learns what earlier ones have set. */
void recovery_load(struct engine *engine, struct txn *txn);

/* Whatever may have been sent is reconciled at once. With new keys, the unsent are reviewed too. */
void recover_operations(struct engine *engine, struct txn *txn, enum engine_mode mode);

/* The original may have sent anything, under any fence. `id` is that of the era which begins. */
void recover_restored(struct engine *engine, struct txn *txn, const char *id);
/* The same for a copy that no restore made. It keeps the Host's id, under which S3 has blobs. */
void recover_copy(struct engine *engine, struct txn *txn);
/* The store's id for clients. Both of those lose replay keys, so to a journal it is new. */
const char *recovery_era(const struct engine *engine, struct txn *txn);

/* Reconciles the calls of nodes that have left a cluster. Returns whether there were any. */
bool recover_orphans(struct engine *engine, struct txn *txn);
