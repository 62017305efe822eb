/* Rows that are too many to hold in memory, as libpq would. For the store's own files. */
#pragma once

#include "store/sql.h"

struct scan {
    struct rows rows;
    const char *fetch; /* asks a server for more */
};

#define AUTO_SCAN CLEANUP(scan_close) struct scan

/* A transaction may use each `name` once. Its pool must last as long as its connection. */
struct scan scan_start(struct txn *txn, const char *name, const char *select);
bool scan_next(struct scan *scan);
void scan_close(struct scan *scan);
