/*
 * Who holds which artifact files. A hold is a Space's upload, which expires, or a Resource's
 * custody. These rules keep the rows and the blobs together, across crashes and nodes:
 *
 * 1. A hold is committed before its blob is written, so every blob has a row. A hold without a blob
 *    only says that the Space has shown those bytes.
 * 2. A digest that loses its last hold becomes a removal, which stays until the blob is gone.
 * 3. A collector claims a removal before it acts. While the claim lasts, no hold can be added.
 */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* However small an upload is, it counts as this much. */
#define UPLOAD_LEAST_BYTES 65536

struct hold {
    const char *digest, *space;
    const char *owner; /* a UID; NULL for an upload */
    int64_t size;
    int64_t expires; /* for an upload */
};

/* For bytes that were shown. False, with no change, while a collector is removing them. */
bool store_add_hold(struct txn *txn, const struct hold *hold);
/*
 * Gives the hold each of the digests, an array, that its Space has already. Returns an object with
 * those among its keys.
 */
json_t *store_share_holds(struct txn *txn, const struct hold *hold, const json_t *digests);
bool store_space_holds(struct txn *txn, const char *space, const char *digest);
void store_release_holds(struct txn *txn, const char *space, const char *owner);

/* The bytes that only uploads keep in the Space. */
int64_t store_unused_upload_bytes(struct txn *txn, const char *space);
void store_drop_uploads(struct txn *txn, const char *space);
/* Drops up to `limit` of the uploads that have expired. */
void store_expire_uploads(struct txn *txn, int64_t now, int64_t limit);

/* Claims up to `limit` removals until a time, and returns an array of their digests. */
json_t *store_claim_removals(struct txn *txn, int64_t now, int64_t until, int64_t limit);
void store_end_removal(struct txn *txn, const char *digest, int64_t until);
/* For when no collector can be alive. */
void store_unclaim_removals(struct txn *txn);
/* When an upload next expires or a removal can be claimed; NEVER if there is neither. */
int64_t store_next_collection(struct txn *txn);
