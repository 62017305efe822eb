#include "store/scan.h"

#include "store/backend.h"

struct scan scan_start(struct txn *txn, const char *name, const char *select)
{
    if (!txn->backend->shared)
        return (struct scan){.rows = sql_query(txn, select)};

    const char *fetch = pool_printf(txn->pool, "FETCH 200 FROM all_%s", name);
    sql_count(txn, pool_printf(txn->pool, "DECLARE all_%s NO SCROLL CURSOR FOR %s", name, select));
    return (struct scan){sql_query(txn, fetch), fetch};
}

bool scan_next(struct scan *scan)
{
    if (rows_next(&scan->rows))
        return true;
    if (!scan->fetch)
        return false;
    scan->rows = sql_query(scan->rows.txn, scan->fetch);
    return rows_next(&scan->rows);
}

void scan_close(struct scan *scan)
{
    rows_close(&scan->rows);
}
