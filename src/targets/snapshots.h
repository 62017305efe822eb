/* Small documents, each the snapshot of one generation of one Resource. */
#pragma once

#include "base/buf.h"
#include "store/store.h"

struct snapshot_id {
    const char *uid;
    int64_t generation;
    int64_t fence; /* of the call that asks */
};

struct snapshots {
    /* Durably, and whole or not at all. */
    int (*write)(const struct snapshots *snapshots, const struct snapshot_id *id,
                 struct str content, struct error *error);
    /* Appends the content. Returns 1, 0 if there is no such snapshot, or -1. */
    int (*read)(const struct snapshots *snapshots, const struct snapshot_id *id,
                struct buf *content, struct error *error);
    /* Durably removes those from generation `first` to that of `id`. */
    int (*remove)(const struct snapshots *snapshots, const struct snapshot_id *id, int64_t first,
                  struct error *error);
    /* Makes durable what an interrupted write left. NULL if it leaves nothing else. */
    int (*sync)(const struct snapshots *snapshots, struct error *error);
    const char *folder;
    struct store *store;
};

/* Files named UID.GENERATION. They need no fence, as one process makes one call at a time. */
struct snapshots snapshots_in_folder(const char *folder);
/* Rows of a shared store, which turns away a change under an old fence. */
struct snapshots snapshots_in_store(struct store *store);
