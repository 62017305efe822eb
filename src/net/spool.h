/* A queue of bytes between two fibers, which overflows from memory into a file without a name. */
#pragma once

#include "base/buf.h"

/* SPOOL_INIT is an empty one. */
struct spool {
    struct buf memory; /* the oldest bytes */
    int file;
    int64_t written, read;
};

#define SPOOL_INIT ((struct spool){.file = -1})

/* Where the files go. The path is borrowed. */
void spools_use_folder(const char *folder);

/* Fails if the disk, this spool or all of them together are full. */
int spool_put(struct spool *spool, struct str bytes);
/* Replaces `out` with the next bytes. */
int spool_take(struct spool *spool, struct buf *out);
bool spool_is_empty(const struct spool *spool);
void spool_free(struct spool *spool);
