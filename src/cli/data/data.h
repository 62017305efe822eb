/* What `tako kv` and `tako bucket` share. Functions that return -1 set the session's error. */
#pragma once

#include "cli/remote.h"

#define FLAG_PREFIX                                                                                \
    {                                                                                              \
        "prefix", 0, "TEXT", "only keys that start so", false                                      \
    }
#define FLAG_LIMIT                                                                                 \
    {                                                                                              \
        "limit", 0, "COUNT", "stop after this many", false                                         \
    }

/* keys.c */

/* Sets a member of `arguments` to what the user typed, unless that is NULL. */
int set_typed(struct session *session, json_t *arguments, const char *name, const char *text);
/* The bytes of the argument called `what`, or else those of the flag --file. */
int typed_or_file(struct session *session, struct buf *out, const char *what, const char *typed,
                  size_t max);
/* {"key"} from the command's second argument, or NULL. */
json_t *key_arguments(struct session *session);
/* The error for when there is nothing under that key. */
int no_such_key(const struct remote *remote);
int delete_key(struct session *session, const char *kind);

typedef int page_visitor(struct remote *remote, const json_t *page, void *context);

/* Lists by whichever of the flags --prefix, --delimiter, --status and --limit were given. */
int list_pages(struct remote *remote, page_visitor *visit, void *context);

/* Runs a command NAME. `collect` appends each page's rows to its context; see print_rows(). */
int list_run(struct session *session, const char *kind, page_visitor *collect, const char *headings,
             const char *const *pointers, const char *if_empty);

/* Writes them as they are, but made safe for a terminal. `name` is for the error. */
int write_bytes(struct session *session, int fd, const char *name, struct str bytes);

/*
 * A folder of exported data has one file for each key. A key that is plainly a path is that path,
 * and any other has a numbered file in INDEX_FOLDER. INDEX_FILE has a line of JSON for each file:
 * {"file", "key"} and whatever else was stored with the key.
 */
#define INDEX_FOLDER ".tako"
#define INDEX_FILE INDEX_FOLDER "/index.jsonl"

/* export.c */

struct export
{
    struct session *session;
    const char *path;
    int folder, index;
    size_t count;
};

/* Runs a command NAME DIR. `visit` gets the export as its context. */
int export_run(struct session *session, const char *kind, page_visitor *visit);
/* Creates the file for a key, and returns its descriptor. `details` go into the index. */
int export_create(struct export *export, json_t *key, json_t *details);
/* The same, with all of its bytes. */
int export_write(struct export *export, json_t *key, json_t *details, struct str bytes);

/* load.c */

/* `entry` is the file's line of the index, or else has only `key`. Returns 1 if it skips it. */
typedef int file_loader(struct remote *remote, const json_t *entry, int fd, const char *path);

/* Runs a command NAME DIR. */
int load_run(struct session *session, const char *kind, file_loader *load);
