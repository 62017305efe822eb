/* What an incomplete backup lacks, so that a restore takes none of it for never made. */
#pragma once

#include "base/buf.h"
#include "store/store.h"

struct gaps {
    size_t count;
    struct buf names;
};

/* A fault_visitor for a `struct gaps`. It prints the fault too. */
void gaps_add(const char *subject, const char *fault, void *context);
void gaps_record(const struct gaps *gaps, struct txn *txn);

/* Keeps each Actor among them from starting empty in `folder`, and adds lines for the operator. */
int gaps_restore(struct txn *archive, const char *folder, struct buf *report, struct error *error);
