/* A folder of copies, bounded in size, from which the longest unused go first. For any thread. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct file_cache *file_cache_open(const char *path, int64_t max_bytes, struct error *error);
void file_cache_close(struct file_cache *cache);

/* A descriptor, or -1. */
int file_cache_find(struct file_cache *cache, const char *name);
/* Moves in the file at `path`, which `fd` has open, unless that fails or it is too large. */
void file_cache_adopt(struct file_cache *cache, const char *name, const char *path, int fd);
void file_cache_drop(struct file_cache *cache, const char *name);
