/* What applications keep beside the store: blobs, and tenants' SQLite files. For maintenance. */
#pragma once

#include "store/maintenance.h"
#include "targets/blobs.h"

struct app_data {
    const char *folder;
    struct blobs *blobs; /* pinned before the moment that `txn` reads */
    struct txn *txn;     /* the store, or its copy in an archive; it says what belongs */
    fault_visitor *visit;
    void *context;
};

/* Adds it all to the archive. What cannot be read is left out, as a fault. `scratch` is a path. */
void app_data_back_up(const struct app_data *data, const char *scratch);
void app_data_check(const struct app_data *data);
/* Writes it, durably, into a folder that has none. */
int app_data_restore(struct txn *archive, const char *folder, struct error *error);
