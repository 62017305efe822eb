/* Whether an observation shows that a Resource is no longer as its spec asks. */
#pragma once

#include "store/records.h"

/* Marks the Resource, as resource_load() gives it, as drifted or as not. */
void drift_note(struct txn *txn, const struct resource *resource);
