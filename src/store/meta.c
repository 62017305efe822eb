/* Facts about the Host itself, and the Forms that it has ever served. */
#include "store/records.h"
#include "store/sql.h"

const char *store_get_meta(struct txn *txn, const char *name)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT value FROM meta WHERE name = ?", V(name));

    return rows_next(&rows) ? row_text(&rows) : NULL;
}

void store_put_meta(struct txn *txn, const char *name, const char *value)
{
    sql_exec(
        txn,
        "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        V(name), V(value));
}

/* Under the Host's id, so that a restored one begins with the blobs that its backup had. */
#define S3_NAME "(SELECT 's3 of ' || value FROM meta WHERE name = 'host')"

const char *store_get_s3_url(struct txn *txn)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT value FROM meta WHERE name = " S3_NAME);

    return rows_next(&rows) ? row_text(&rows) : NULL;
}

void store_put_s3_url(struct txn *txn, const char *url)
{
    sql_exec(txn,
             "INSERT INTO meta VALUES (" S3_NAME ", ?)"
             " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
             V(url));
}

void store_touch(struct txn *txn)
{
    sql_exec(txn, "INSERT INTO meta VALUES ('touched', '0') ON CONFLICT (name) DO UPDATE"
                  " SET value = CASE meta.value WHEN '0' THEN '1' ELSE '0' END");
}

static bool read_form(struct rows *rows, struct form_record *record)
{
    if (!rows_next(rows))
        return false;
    record->id = row_int(rows);
    record->url = row_text(rows);
    record->contract = row_bytes(rows);
    return true;
}

bool store_get_form(struct txn *txn, const char *url, struct form_record *record)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT id, url, contract FROM forms WHERE url = ?", V(url));

    return read_form(&rows, record);
}

bool store_get_form_by_id(struct txn *txn, int64_t id, struct form_record *record)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT id, url, contract FROM forms WHERE id = ?", V(id));

    return read_form(&rows, record);
}

void store_add_form(struct txn *txn, const char *url, struct str contract)
{
    sql_exec(txn,
             "INSERT INTO forms VALUES ((SELECT coalesce(max(id), 0) + 1 FROM forms), ?, ?)"
             " ON CONFLICT (url) DO NOTHING",
             V(url), V(contract));
}

void store_list_forms(struct txn *txn, bool (*visit)(const struct form_record *, void *),
                      void *context)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT id, url, contract FROM forms");

    for (struct form_record record; read_form(&rows, &record) && visit(&record, context);)
        ;
}
