/* A Form's version, and the steps between two of them. */
#pragma once

#include "base/str.h"

struct semver {
    struct str text;    /* `ptr` is NULL if there is no version */
    int64_t numbers[3]; /* major, minor, patch */
    struct str prerelease;
};

enum version_step {
    STEP_BACK,
    STEP_NONE,
    STEP_PATCH,
    STEP_MINOR,
    STEP_MAJOR,
    STEP_NEW_LINE, /* another group or kind, which starts again */
    STEP_COUNT
};

extern const char *const step_names[STEP_COUNT];

/* Borrows `text`. Gives no version unless it is SemVer 2.0.0. */
struct semver semver_parse(struct str text);
/* The 1.2.0 or v1.2.0 that ends a URL, before at most one slash. `line` precedes its numbers. */
struct semver semver_of_url(struct str url, struct str *line);
/* By precedence: below, at or above 0. */
int semver_compare(const struct semver *a, const struct semver *b);
enum version_step semver_step(const struct semver *from, const struct semver *to);
/* The lowest version that is a patch, minor or major step after `from`, to be freed. */
char *semver_next(const struct semver *from, enum version_step step);
/* Whether it is 0.1.0 or 1.0.0, or a pre-release of one. */
bool semver_starts_line(const struct semver *version);
