/* The blobs on this node's own disk. Private to blobs.c, which knows of depots too. */
#pragma once

#include "base/json.h"

#include <stdatomic.h>

struct blob_folder {
    char *path;
    int fd;
    bool pinned;
    atomic_int unsynced; /* names that can be seen, and that a power cut might yet take back */
};

/* As blobs_open() and blobs_pin(). It is to be closed whatever they return. */
int blob_folder_open(struct blob_folder *out, const char *data, struct error *error);
int blob_folder_pin(struct blob_folder *out, const char *data, struct error *error);
void blob_folder_close(struct blob_folder *own);
/* Whether another process has pinned it. */
bool blob_folder_has_reader(const struct blob_folder *own);

/* As draft_path(). */
char *blob_folder_draft(const struct blob_folder *own, struct error *error);
/* Moves the draft at that path, which `fd` has open, to its name for good. */
int blob_folder_commit(struct blob_folder *own, const char *draft, int fd, const char *name,
                       struct error *error);

/* A descriptor, or -1 with errno set. */
int blob_folder_find(const struct blob_folder *own, const char *name);
/* As blob_exists(). One that exists is durable. */
int blob_folder_has(struct blob_folder *own, const char *name, struct error *error);
int blob_folder_remove(const struct blob_folder *own, const char *name, struct error *error);
/* A new array of every blob's name, or NULL. */
json_t *blob_folder_list(const struct blob_folder *own, struct error *error);
