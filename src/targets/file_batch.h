/* A group commit for small files. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/*
 * As file_replace(), for a path in `folder`, which is made if it is missing. Threads that call at
 * the same time share their waits for the disk.
 */
int file_replace_together(const char *folder, const char *path, struct str content,
                          struct error *error);
