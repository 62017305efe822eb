/* A spec from the command line. */
#pragma once

#include "cli/session.h"

#define FLAGS_SPEC                                                                                 \
    {"spec", 0, "YAML", "the whole spec, as YAML or JSON", false},                                 \
        {"spec-file", 'f', "FILE", "the whole spec from a file, or from stdin for -", false},      \
        {"set", 0, "FIELD=TEXT", "set a string, or with FIELD:=JSON any value", true},             \
    {                                                                                              \
        "unset", 0, "FIELD", "remove a field", true                                                \
    }

/* Appends the JSON Pointer for "a.b.0". A path that starts with "/" is one already. */
void path_to_pointer(struct buf *out, struct str path);

/* A new spec: what FLAGS_SPEC make of `base`, which may be NULL. */
json_t *spec_from_flags(struct session *session, const json_t *base);
