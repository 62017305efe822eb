/* "Did you mean": the known name that is nearest to a mistyped one. */
#pragma once

#include "base/str.h"

/* Start with `{.typed = text}`, offer each known name, then read `best`. */
struct suggestion {
    struct str typed;
    const char *best; /* borrowed; NULL while no name is near enough */
    size_t distance;
};

/* Near is one slip in three characters, and three at most; case is free. The first wins a tie. */
void suggestion_offer(struct suggestion *suggestion, const char *name);
