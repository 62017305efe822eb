/* The half of a `struct config` that comes from the file. */
#pragma once

#include "takod/config.h"

/* A NULL `path` gives the defaults. Whatever the result, config_free() releases what was set. */
int config_read_file(struct config *config, const char *path, struct error *error);
