/*
 * One file of the journal. It belongs to those who hold its flock(), which ends with the process.
 * Each line is a checksum, a space and a JSON object, and the first line is the header.
 */
#pragma once

#include "base/json.h"

struct segment {
    char *path;
    int fd;
    size_t size;        /* of the lines that were written whole */
    struct buf pending; /* lines that are not written yet */
};

/* A new, locked, empty file in `folder`. Its name starts with the time. */
struct segment *segment_create(const char *folder, const char *suffix, struct error *error);

/*
 * Locks a file, and appends its sound lines to `lines`. `out` stays NULL if the file is gone, or is
 * held by another process, unless both take it as `shared`.
 */
int segment_take(struct segment **out, json_t *lines, const char *path, bool shared,
                 struct error *error);

void segment_add(struct segment *segment, const json_t *line);
/* Writes the pending lines, or drops them all. */
int segment_write(struct segment *segment, bool sync, struct error *error);

/* Drops every line, if it can. */
void segment_empty(struct segment *segment);

void segment_close(struct segment *segment);
/* Deletes the file, then closes it. */
void segment_remove(struct segment *segment);
