/* A folder of small files, each the snapshot of one generation of one Resource. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct snapshot_id {
    const char *folder, *uid;
    int64_t generation;
};

/* Durably, and whole or not at all. */
int snapshot_write(const struct snapshot_id *id, struct str content, struct error *error);
/* Appends the content. Returns 1, 0 if there is no such snapshot, or -1. */
int snapshot_read(const struct snapshot_id *id, struct buf *content, struct error *error);
/* Durably removes those from generation `first` to that of `id`, and checks that they are gone. */
int snapshots_remove(const struct snapshot_id *id, int64_t first, struct error *error);
