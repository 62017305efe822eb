/*
 * Named byte strings that never change: artifacts' files and buckets' objects. For any thread.
 * These block, so a fiber offloads them. A name is KIND/REST, of lower-case letters, digits and
 * '-'.
 */
#pragma once

#include "base/json.h"
#include "targets/depot.h"

#define BLOBS_FOLDER "blobs"

/* For the process that has locked the data folder. Clears what a crash left. */
struct blobs *blobs_open(const char *folder, struct error *error);
/* For reading beside that process: until it is closed, it still finds each blob that is removed. */
struct blobs *blobs_pin(const char *folder, struct error *error);
void blobs_close(struct blobs *blobs);
DEFINE_CLEANUP(struct blobs, blobs_close)
#define AUTO_BLOBS CLEANUP(blobs_close_pointer) struct blobs *

/* From now on they are in the depot, which it takes over. */
void blobs_use_depot(struct blobs *blobs, struct depot *depot);
/* Keeps copies of a depot's artifacts, for the process that has locked the data folder. */
int blobs_use_cache(struct blobs *blobs, int64_t max_bytes, struct error *error);
/* These move the folder's blobs to the depot: first one, and once that is recorded the other. */
int blobs_copy_to_depot(struct blobs *blobs, struct error *error);
int blobs_remove_own(struct blobs *blobs, struct error *error);
/* Whether another process has pinned them, though a depot would not keep for it what is removed. */
bool blobs_are_awaited(const struct blobs *blobs);

bool is_blob_name(const char *name);

/* A blob being written, which nobody sees. A crash leaves nothing of it. */
struct draft *draft_begin(struct blobs *blobs, struct error *error);
int draft_write(struct draft *draft, struct str bytes, struct error *error);
/* Its file, to write in another way. */
int draft_descriptor(const struct draft *draft);
/* Makes it durable under the name. */
int draft_commit(struct draft *draft, const char *name, struct error *error);
void draft_free(struct draft *draft);
DEFINE_CLEANUP(struct draft, draft_free)

/* A new path for any file that a crash should not leave behind, or NULL. */
char *draft_path(struct blobs *blobs, struct error *error);

/*
 * A descriptor to pread(), which outlives the blob's removal; or -1, with ENOENT if there is none,
 * and EHOSTUNREACH if a depot fails.
 */
int blob_open(struct blobs *blobs, const char *name, struct error *error);
/*
 * The same, for a file that has at least a start of the extent. It sets `extent` to the stretch of
 * the blob that the file has, whose length is WHOLE_BLOB if the file is all of it.
 */
int blob_open_extent(struct blobs *blobs, const char *name, struct extent *extent,
                     struct error *error);
/* As blob_open() if that takes no network, and so also for the loop's thread; otherwise -1. */
int blob_open_nearby(struct blobs *blobs, const char *name);
/* 1, 0, or -1 if there is no telling. */
int blob_exists(struct blobs *blobs, const char *name, struct error *error);
/* One that is not there counts as removed. */
int blob_remove(struct blobs *blobs, const char *name, struct error *error);

/* A verified artifact file is named by this and its SHA-256. */
#define ARTIFACT_BLOB "artifacts/"
