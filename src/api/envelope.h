/* The closed objects that requests are made of, each described by a table of its fields. */
#pragma once

#include "base/json.h"
#include "engine/problem.h"

enum field_type {
    FIELD_NAME,
    FIELD_FORM_URL,
    FIELD_TEXT, /* not empty */
    FIELD_INTEGER,
    FIELD_BOOLEAN,
    FIELD_OBJECT,
    FIELD_STRING_MAP,
};

struct field {
    const char *name; /* NULL ends a table */
    enum field_type type;
    bool optional;
};

/* Refuses a field that is unknown, missing or malformed. `pointer` is the object's own. */
int envelope_check(const json_t *object, const char *pointer, const struct field *fields,
                   struct problem *problem);
