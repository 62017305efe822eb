/* What the names in a folder of migrations say, in the ways that migration tools write them. */
#pragma once

#include "base/json.h"

/* By version, so 2 is before 2.1, and 9 before 010. */
int migration_compare(const char *name, const char *other);
/* Whether the file or folder at `path`, which ends in `name`, is for going back. */
bool migration_is_undo(const char *path, const char *name);
/* Of the paths that are the object's keys, one such as 1_rollback.sql beside 1_a.sql; or NULL. */
const char *migration_find_doubtful(json_t *files);
