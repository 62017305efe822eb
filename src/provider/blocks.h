/* The blocks that users write, each declared once. */
#pragma once

#include "base/json.h"

#define STATE_VERSION 1
#define MAX_ATTRIBUTES 16 /* of a block */

enum attribute_flags {
    REQUIRED = 1,
    OPTIONAL = 2,
    COMPUTED = 4,
    SENSITIVE = 8,
    WRITE_ONLY = 16,
    NESTED = 32, /* written as a block; its type is an object of optional strings */
};

struct attribute {
    const char *name; /* NULL ends a list */
    const char *type; /* JSON, as in provider/packed.h */
    unsigned flags;
    const char *description;
};

struct block {
    const char *name, *description;
    const struct attribute *attributes;
};

extern const struct block provider_block, resource_block;
extern const struct block resource_data_block, offerings_data_block, artifact_data_block;

/* Lent. */
const json_t *attribute_type(const struct attribute *attribute);
