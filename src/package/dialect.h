/* Packages have RE2 patterns, more formats and free keywords; base/schema.h has none of those. */
#pragma once

#include "package/document.h"

/* Rewrites one subschema in place so that the validator gives it its meaning in a package. */
int dialect_translate(json_t *node, struct error *error);
