/* Finds many strings at once (Aho-Corasick), in time linear in them and in the text. */
#pragma once

#include "base/buf.h"

/* A zeroed one is empty. Add every needle, then link once, then search. */
struct needles {
    struct buf nodes;
    size_t least; /* the length of the shortest */
};

struct needle_rules {
    size_t shortest; /* a shorter needle counts only where it is the whole text */
    bool cut_short;  /* a needle's beginning counts at the end of the text */
};

void needles_add(struct needles *needles, struct str needle);
void needles_link(struct needles *needles);
/* Sets found[i] for each byte of `text` that is part of a needle. Returns whether any is. */
bool needles_find(const struct needles *needles, struct str text, struct needle_rules rules,
                  bool *found);
/* Wipes them too. */
void needles_free(struct needles *needles);
