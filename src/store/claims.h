/* Names that one Resource holds at a time, such as a host name or a Worker's one Deployment. */
#pragma once

#include "store/store.h"

/* The UID of its holder, or NULL. */
const char *store_claim_holder(struct txn *txn, const char *kind, const char *name);
/* For a name that is free. */
void store_add_claim(struct txn *txn, const char *kind, const char *name, const char *holder);
/* All of that holder's. */
void store_drop_claims(struct txn *txn, const char *holder);

struct claim {
    const char *name, *holder;
};

/* Fills in up to `limit`, in order of name from after `after`. Returns how many. */
size_t store_list_claims(struct txn *txn, const char *kind, const char *after, size_t limit,
                         struct claim *claims);
