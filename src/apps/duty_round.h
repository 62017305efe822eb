/* One round of taking duties: the loop counts what runs, and the writer takes what is due. */
#pragma once

#include "apps/duties.h"

struct round {
    json_t *counts; /* of runs, by kind, by owner, and by kind and Space */
    json_t *spaces; /* of the owners that it has met */
    bool sweeps;    /* first releases what nodes that have gone had taken */

    LIST_HEAD(, duty) taken;
    bool crowded;          /* something that is due has to wait for a run to end */
    int64_t now, earliest; /* of what is not due yet */
};

/* Counts a run that is under way. */
void round_count(struct round *round, const struct duty *duty);
/* In a write. */
void round_take(struct txn *txn, struct round *round);
