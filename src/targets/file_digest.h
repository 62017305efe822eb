/* The SHA-256 of a file of any size. */
#pragma once

#include "base/buf.h"

/* Appends it in lower-case hex. Returns the file's size, or -1 with errno set. */
int64_t file_digest(struct buf *out, int fd);
