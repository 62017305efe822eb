/* A Form Definition and its fixtures. */
#pragma once

#include "base/schema.h"
#include "package/document.h"

enum stage {
    STAGE_DESIRED,
    STAGE_OBSERVED,
    STAGE_OUTPUT,
    STAGE_COUNT
};

struct fixture {
    const char *name;
    struct str path;
    enum stage stage;
    bool valid; /* what its schema must say */
};

/* A zeroed one is empty. */
struct definition {
    json_t *document;
    struct schema *schemas[STAGE_COUNT]; /* NULL where it declares none */
    json_t *desired_nodes;               /* each subschema of desiredSchema, by pointer */
    struct fixture fixtures[32 * STAGE_COUNT + 32];
    size_t fixture_count;
};

/* Checks `out->document` by the rules of a profile such as "v1alpha5", and fills in the rest. */
int definition_check(struct definition *out, const char *profile, struct error *error);

/* Checks another JSON file of the package: its names, and each fixture that it serves as. */
int definition_check_payload(const struct definition *definition, const char *path,
                             const json_t *payload, struct error *error);

void definition_free(struct definition *definition);
