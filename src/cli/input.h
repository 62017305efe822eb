/* What the user pipes in or types. */
#pragma once

#include "cli/session.h"

/* file_read(), or for "-" all of stdin; `path` then becomes "stdin", for messages. */
int file_or_stdin_read(struct buf *out, const char **path, size_t max, struct error *error);

/* The one object that `text` holds, as YAML or JSON; or NULL. `name` is for the error. */
json_t *object_parse(struct str text, const char *name, struct error *error);

/* Reads a token from a file, or from stdin for "-". */
int token_read(struct buf *out, const char *path, struct error *error);
/* Asks for one at the terminal on stdin, without showing it. */
int token_ask(struct buf *out, struct error *error);

/* 0 if --yes was given or the user agrees at the terminal; otherwise -1. */
int confirm(struct session *session, const char *format, ...) PRINTF(2, 3);
