/*
 * What has been revoked since a backup, so that a restore revives none of it. Only the old Host's
 * store can tell. Nothing that was granted since is carried over.
 */
#pragma once

#include "store/store.h"
#include "takod/config.h"

struct revocations {
    struct buf changes;    /* of struct revocation */
    struct buf report;     /* lines for the operator */
    const char *forebears; /* by which a later restore knows the new store for kin */
    struct pool pool;
};

/* Notes in a backup where its Host's store is: its folder, or its URL without a password. */
void revocations_note_source(struct txn *archive, const struct config *config);

/* Fails only if --revocations-from names a store that cannot tell, or is needed to choose one. */
int revocations_find(struct revocations *out, struct txn *archive, const struct config *config,
                     struct error *error);
void revocations_apply(const struct revocations *revocations, struct txn *txn);
void revocations_free(struct revocations *revocations);
