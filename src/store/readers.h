/*
 * The readers' connections. Taking a snapshot costs more than a small read, so while the only
 * writer rests, a connection keeps its snapshot for the next read.
 */
#pragma once

#include "store/backend.h"

struct readers *readers_new(const struct backend *backend, const struct store_options *options);
void readers_free(struct readers *readers);

struct txn *readers_take(struct readers *readers);
enum store_result readers_return(struct readers *readers, struct txn *txn);

/* The writer brackets its work with these. Snapshots would go stale, and hold up checkpoints. */
void readers_drop_snapshots(struct readers *readers);
void readers_keep_snapshots(struct readers *readers);
