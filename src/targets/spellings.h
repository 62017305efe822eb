/* Finds needles in a text that may have escaped or encoded them. */
#pragma once

#include "targets/needles.h"

struct search {
    struct needles needles;
    struct needle_rules rules;
};

/* As needles_find(), also behind backslash and percent escapes, and in hex and base64. */
bool spellings_find(const struct search *search, struct str text, bool *found);
