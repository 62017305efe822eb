/* JSON Schema 2020-12, without $id, anchors, or remote and dynamic references. */
#pragma once

#include "base/json.h"

struct schema;

/* Where a value breaks its schema, and how. Neither part quotes a value from the instance. */
struct violation {
    char pointer[512]; /* to the value; to the member itself if it is unknown or missing */
    char message[512]; /* what would be accepted: "must be a string of at most 128 characters" */
    bool gave_up;      /* the check ran into a limit, so the value may yet be valid */
};

/* Keeps a reference to `source`. A keyword outside the profile is refused by name. */
struct schema *schema_compile(const json_t *source, struct error *error);
/* One of the program's own, from its JSON text. It cannot fail. */
struct schema *schema_built_in(struct str text);
void schema_free(struct schema *schema);
DEFINE_CLEANUP(struct schema, schema_free)

/* Stops at the first violation. Any number of threads may share a schema. */
bool schema_validate(const struct schema *schema, const json_t *value, struct violation *violation);

/* The same where each part that equals `unknown` is still to come, and is given the benefit. */
bool schema_validate_known(const struct schema *schema, const json_t *value, const json_t *unknown,
                           struct violation *violation);

/* A new value: `value` with the `default` of each absent property filled in, at any depth. */
json_t *schema_with_defaults(const struct schema *schema, const json_t *value);

/* Whether two values, with defaults filled in, have the same at `pointer`. Copies neither. */
bool schema_same_at(const struct schema *schema, const char *pointer, const json_t *a,
                    const json_t *b);

/* False if the schema plainly leaves no room for a value at `pointer`, where `*` is any child. */
bool schema_has_place(const struct schema *schema, const char *pointer);

/* A new value: the source without the keywords title, description, examples and $comment. */
json_t *schema_without_prose(const struct schema *schema);
