/* One version of a Form, from a descriptor or a package, and how it differs from another. */
#pragma once

#include "cli/form/semver.h"
#include "cli/session.h"
#include "package/package.h"
#include "wire/descriptor.h"

/* A zeroed one is empty. */
struct contract {
    struct descriptor *descriptor; /* one of these two */
    struct package *package;
    const json_t *document; /* the descriptor or the Definition */
    struct str group;       /* for a descriptor, its URL up to the version */
    struct semver version;
};

#define AUTO_CONTRACT CLEANUP(contract_free) struct contract

/* Reads a descriptor, or a folder that holds a package, a form.json or a published version. */
int contract_load(struct contract *out, const char *path, struct error *error);
void contract_free(struct contract *contract);

enum change {
    CHANGE_NONE,
    CHANGE_COMPATIBLE,
    CHANGE_BREAKING,
    CHANGE_COUNT
};

extern const char *const change_names[CHANGE_COUNT];

struct diff {
    enum change change;
    json_t *reasons; /* {change, pointer, message}, the worst first */
    bool new_identity;
};

void diff_free(struct diff *diff);
#define AUTO_DIFF CLEANUP(diff_free) struct diff

/* Both are descriptors, or both packages. */
struct diff contract_compare(const struct contract *old, const struct contract *new);

/* For compare.c and compare_schemas.c. */
void diff_add(struct diff *diff, enum change change, const char *pointer, const char *format, ...)
    PRINTF(4, 5);
/* As JSON, cut short for a message; to be freed. */
char *value_brief(const json_t *value);
/* `at` points to the schemas. For one of what a Host reports, only a new field is compatible. */
void compare_schemas(struct diff *diff, const char *at, const struct schema *old,
                     const struct schema *new, bool reported);

/*
 * diff.c: compares them, and fails unless the version moves far enough. If they can be compared,
 * sets `result` either way, to {change, reasons, requiredStep, declaredStep, sufficient}.
 */
int contract_check_step(json_t **result, struct session *session, const struct contract *old,
                        const struct contract *new);
void reasons_print(const json_t *result);
