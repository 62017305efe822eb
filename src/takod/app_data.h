/* What applications keep beside the store: blobs, and tenants' SQLite files. For maintenance. */
#pragma once

#include "apps/nodes/channels.h"
#include "store/maintenance.h"
#include "takod/config.h"
#include "targets/blobs.h"

struct app_data {
    const struct config *config;
    fault_visitor *visit;
    void *context;

    /* The rest is app_data.c's and reach.c's. */
    struct txn *txn; /* the store, or its copy in an archive; it says what belongs */
    struct blobs *blobs;
    struct store_options options;
    struct pool pool;

    /* On a shared store. */
    struct txn *cluster;
    struct homes homes;
    const struct home *own; /* the one that this folder is; may be NULL */
    struct key key;
    bool has_channels;
};

#define AUTO_APP_DATA CLEANUP(app_data_free) struct app_data

/* reach.c */

/* Before the moment that the store is read: from now on, no blob is lost to this reader. */
int app_data_pin(struct app_data *data, struct error *error);
/* After that moment: finds S3 and the other nodes. */
int app_data_reach(struct app_data *data, struct txn *txn, struct error *error);
/* Fails, naming the home, if no node can be asked for its files. */
int home_check_reach(const struct home *home, struct error *error);
void app_data_free(struct app_data *data);

/* app_data.c */

/* Adds it all to the archive. What cannot be read is left out, as a fault. `scratch` is a path. */
void app_data_back_up(struct app_data *data, const char *scratch);
void app_data_check(struct app_data *data);
/* Writes it, durably, into a folder that has none. */
int app_data_restore(struct txn *archive, const char *folder, struct error *error);
