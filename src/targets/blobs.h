/*
 * Named byte strings that never change: artifacts' files and buckets' objects. For any thread.
 * These block, so a fiber offloads them. A name is KIND/REST, of lower-case letters, digits and
 * '-'.
 */
#pragma once

#include "base/error.h"
#include "base/str.h"

struct blobs *blobs_open(const char *folder, struct error *error);
void blobs_close(struct blobs *blobs);

/* A blob being written, which nobody sees. A crash leaves nothing of it. */
struct draft *draft_begin(struct blobs *blobs, struct error *error);
int draft_write(struct draft *draft, struct str bytes, struct error *error);
/* Makes it durable under the name. */
int draft_commit(struct draft *draft, const char *name, struct error *error);
void draft_free(struct draft *draft);

/* A descriptor to pread(), which outlives the blob's removal; or -1, with ENOENT if there is none.
 */
int blob_open(struct blobs *blobs, const char *name, struct error *error);
/* The same if that takes no network, and so also for the loop's thread; otherwise -1. */
int blob_open_nearby(struct blobs *blobs, const char *name);
/* One that is not there counts as removed. */
int blob_remove(struct blobs *blobs, const char *name, struct error *error);

/* A verified artifact file is named by this and its SHA-256. */
#define ARTIFACT_BLOB "artifacts/"
