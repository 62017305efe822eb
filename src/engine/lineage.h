/*
 * Whether the store is the one that was last used, or a copy of it. A copy's original may have gone
 * on working, and nothing tells an old copy from one that was moved. So each is taken as restored.
 */
#pragma once

#include "engine/engine.h"

#define LINEAGE_MARK "tako.mark"

bool lineage_is_copy(const struct store_options *options, struct txn *txn);
/* Makes this the original, and every copy of it so far an old one. */
void lineage_record(const struct store_options *options, struct txn *txn);
/* Once that has been committed. */
void lineage_settle(const struct store_options *options);

/* For a server that has just been filled from the folder: it is a copy only if that was one. */
void lineage_migrate(const struct store_options *options, struct txn *txn);
/* For a Host that stops, since a copy of it while it ran may be put back over the same files. */
void lineage_leave(struct engine *engine);
/* For the time after a start: a server may be replaced under nodes that go on running. */
void lineage_follow(struct engine *engine);
