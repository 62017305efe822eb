/* What git remembers of a file. Nothing that a repository's configuration names is run. */
#pragma once

#include "base/json.h"

/* Whether the folder, which exists, is in a git work tree. */
bool history_exists(const char *folder);

/* The commits behind HEAD that touch the file, oldest first. Fails in a shallow clone. */
json_t *history_commits(const char *path, struct error *error);

typedef void history_visitor(const char *commit, const char *path, struct str content,
                             void *context);

/*
 * Visits each of `paths`, which start in `folder`, in each of `commits`. `content.ptr` is NULL
 * where the commit has no such file.
 */
int history_read(const char *folder, const json_t *commits, const json_t *paths,
                 history_visitor *visit, void *context, struct error *error);
