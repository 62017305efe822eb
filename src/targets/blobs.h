/*
 * Named byte strings that never change: artifacts' files and buckets' objects. For any thread.
 * These block, so a fiber offloads them. A name is KIND/REST, of lower-case letters, digits and
 * '-'.
 */
#pragma once

#include "base/json.h"

#define BLOBS_FOLDER "blobs"

/* For the process that has locked the data folder. Clears what a crash left. */
struct blobs *blobs_open(const char *folder, struct error *error);
/* For reading beside that process: until it is closed, it still finds each blob that is removed. */
struct blobs *blobs_pin(const char *folder, struct error *error);
void blobs_close(struct blobs *blobs);
DEFINE_CLEANUP(struct blobs, blobs_close)
#define AUTO_BLOBS CLEANUP(blobs_close_pointer) struct blobs *

bool is_blob_name(const char *name);
/* An array of the REST of each blob of a KIND. */
json_t *blobs_list(struct blobs *blobs, const char *kind, struct error *error);

/* A blob being written, which nobody sees. A crash leaves nothing of it. */
struct draft *draft_begin(struct blobs *blobs, struct error *error);
int draft_write(struct draft *draft, struct str bytes, struct error *error);
/* Makes it durable under the name. */
int draft_commit(struct draft *draft, const char *name, struct error *error);
void draft_free(struct draft *draft);
DEFINE_CLEANUP(struct draft, draft_free)

/* A descriptor to pread(), which outlives the blob's removal; or -1, with ENOENT if there is none.
 */
int blob_open(struct blobs *blobs, const char *name, struct error *error);
/* The same if that takes no network, and so also for the loop's thread; otherwise -1. */
int blob_open_nearby(struct blobs *blobs, const char *name);
/* One that is not there counts as removed. */
int blob_remove(struct blobs *blobs, const char *name, struct error *error);

/* A verified artifact file is named by this and its SHA-256. */
#define ARTIFACT_BLOB "artifacts/"
