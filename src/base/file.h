/* Paths, and whole files that are durable. Errors name the path and leave errno set. */
#pragma once

#include "base/json.h"

#define AUTO_FD CLEANUP(close_pointer) int

void close_pointer(const int *fd);

/* A link counts, wherever it leads. */
bool path_exists(const char *path);
bool is_folder(const char *path);
/* Whether `path` exists, and is that folder or lies below it, once links are followed. */
bool folder_contains(const char *folder, const char *path);
/* Text that a rename keeps, and that no copy of the file has. */
const char *file_identity(const char *path, struct pool *pool);
/* The folder that holds it, for the caller to free. */
char *folder_of(const char *path);
/* `path` as it is meant in a file of `folder`, for the caller to free. */
char *path_from(const char *folder, const char *path);

/* Appends the file, which may hold at most `max` bytes. */
int file_read(struct buf *out, const char *path, size_t max, struct error *error);
/* The same, up to the end of a descriptor; `name` is for the error. */
int file_read_fd(struct buf *out, int fd, const char *name, size_t max, struct error *error);

/* Appends the next `len` bytes, or fewer at the end. Returns 0, or -1 with errno set. */
int file_read_some(struct buf *out, int fd, size_t len);
/* Writes all of it, or returns -1 with errno set. */
int file_write_fd(int fd, struct str content);

/*
 * Replaces the file in one step, with mode 0600, and syncs it and its folder. The content passes
 * through PATH.tmp, so two writers of one path need a lock.
 */
int file_replace(const char *path, struct str content, struct error *error);
/* The same for a document, indented. */
int file_replace_json(const char *path, const json_t *value, struct error *error);
/* The same for what others may read. It makes missing folders, with modes as the umask allows. */
int public_write(const char *path, struct str content, bool executable, struct error *error);

/* Creates the folder and any missing parent, with mode 0700, and syncs them. */
int folder_create(const char *path, struct error *error);
/* Waits until no other process holds the folder. Returns a descriptor that holds it, or -1. */
int folder_hold(const char *path, struct error *error);
/* Removes all that is in it, and follows no link. Returns 0, or -1 with errno set. */
int folder_empty(const char *path);
int folder_sync(const char *path, struct error *error);
/* Syncs the folder that holds it. */
int file_sync_name(const char *path, struct error *error);
/* A sorted array of the names in it, which may not be UTF-8. A missing folder has none. */
json_t *folder_list(const char *path, struct error *error);
