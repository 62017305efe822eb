#include "store/certificates.h"

#include "store/sql.h"

#define COLUMNS(X) X(sealed) X(renew_at) X(expires) X(challenge)

static void read_row(struct rows *rows, struct certificate_row *record)
{
    row_view(rows);
    COLUMNS(AS_READ)
}

struct certificate_row store_get_certificate(struct txn *txn, const char *hostname)
{
    AUTO_ROWS rows =
        sql_query(txn, "SELECT hostname" COLUMNS(AS_NAME) " FROM certificates WHERE hostname = ?",
                  V(hostname));
    struct certificate_row row = {hostname, .sealed = STR(""), .challenge = STR("")};

    if (rows_next(&rows))
        read_row(&rows, &row);
    return row;
}

void store_put_certificate(struct txn *txn, const struct certificate_row *row)
{
    const struct certificate_row *record = row;

    sql_exec(txn,
             "INSERT INTO certificates VALUES (?" COLUMNS(
                 AS_MARK) ") ON CONFLICT (hostname) DO UPDATE SET hostname = "
                          "excluded.hostname" COLUMNS(AS_EXCLUDED),
             V(row->hostname) COLUMNS(AS_VALUE));
}

void store_drop_certificate(struct txn *txn, const char *hostname)
{
    sql_exec(txn, "DELETE FROM certificates WHERE hostname = ?", V(hostname));
}
