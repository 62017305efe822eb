/* A target behind an executable: one process a call. docs/drivers.md has the protocol. */
#pragma once

#include "engine/target.h"

struct driver_options {
    const char *const *command; /* ends with NULL */
    int timeout_seconds;
    int concurrency;
    const char *run_folder; /* this node's own, for what finds a call's processes after a restart */
};

/* Copies the options, and runs nothing. */
struct target *driver_new(const struct driver_options *options);

/* Runs `describe`. Returns its array of descriptors, which it has not checked. */
json_t *driver_describe(struct target *driver, struct error *error);
