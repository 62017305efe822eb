/* What git remembers of a file. Nothing that a repository's configuration names is run. */
#pragma once

#include "base/json.h"

/* The real path of the git work tree that the folder is in, to be freed; or NULL. */
char *history_top(const char *folder);
/* Fails in a shallow clone. `name` is for the error. */
int history_check_whole(const char *top, const char *name, struct error *error);

/* A version is a file as one commit has it: a new {commit, path}. */
json_t *history_version(const char *commit, const char *path);
/* One for each commit up to `from` that touches the file, oldest first. */
json_t *history_versions(const char *top, const char *from, const char *path, struct error *error);
/* The last one of each file that held `text`, and that the commit deleted. */
json_t *history_deleted(const char *top, const char *commit, const char *text, struct error *error);

/* `content.ptr` is NULL where the commit has no such file. */
typedef void history_visitor(const char *commit, const char *path, struct str content,
                             void *context);

/* Visits each of `versions`, whose paths start in `folder`. */
int history_read(const char *folder, const json_t *versions, history_visitor *visit, void *context,
                 struct error *error);
