/* The values of scalars, by YAML 1.2's core schema. Private to the YAML reader. */
#pragma once

#include "base/json.h"

/* What an unquoted scalar means. NULL, with a static `cause`, for a number that is refused. */
json_t *yaml_resolve(struct str text, const char **cause);
