#include "store/sql.h"
#include "store/v1.h"

/* clang-format off */
#define COLUMNS(X) X(schema_digest) X(package_digest) X(target) X(publisher) X(revoked)
#define SELECT "SELECT name" COLUMNS(AS_NAME) " FROM v1_packages "
static const char insert[] = "INSERT INTO v1_packages (name, definition" COLUMNS(AS_NAME) ")"
                             " VALUES (?, ?" COLUMNS(AS_MARK) ")";
/* clang-format on */

bool store_v1_is_on(struct txn *txn)
{
    return sql_int(0, txn, "SELECT 1 FROM v1_packages LIMIT 1");
}

int64_t store_v1_count_packages(struct txn *txn)
{
    return sql_int(0, txn, "SELECT count(*) FROM v1_packages");
}

static bool read_package(struct rows *rows, struct v1_package *record)
{
    if (!rows_next(rows))
        return false;
    AS_READ(name) COLUMNS(AS_READ);
    return true;
}

bool store_v1_get_package(struct txn *txn, const char *name, struct v1_package *record)
{
    AUTO_ROWS rows = sql_query(txn, SELECT "WHERE name = ?", V(name));

    return read_package(&rows, record);
}

void store_v1_list_packages(struct txn *txn, const char *prefix, struct span span,
                            bool (*visit)(const struct v1_package *, void *), void *context)
{
    /* No name has a '~', or anything that sorts after it. */
    AUTO_ROWS rows =
        sql_query(txn, SELECT "WHERE name > ? AND name < ? || '~' ORDER BY name LIMIT ?",
                  V(*span.after ? span.after : prefix), V(prefix), V(span.limit));

    for (struct v1_package record; read_package(&rows, &record) && visit(&record, context);)
        ;
}

struct str store_v1_get_definition(struct txn *txn, const char *name)
{
    return sql_bytes(txn, "SELECT definition FROM v1_packages WHERE name = ?", V(name));
}

void store_v1_add_package(struct txn *txn, const struct v1_package *record, struct str definition)
{
    sql_exec(txn, insert, V(record->name), V(definition) COLUMNS(AS_VALUE));
}

void store_v1_update_package(struct txn *txn, const struct v1_package *record)
{
    sql_exec(txn, "UPDATE v1_packages SET publisher = ?, revoked = ? WHERE name = ?",
             V(record->publisher), V(record->revoked), V(record->name));
}

struct str store_v1_get_pin(struct txn *txn, const char *policy)
{
    return sql_bytes(txn, "SELECT pin FROM v1_pins WHERE policy = ?", V(policy));
}

void store_v1_put_pin(struct txn *txn, const char *policy, struct str pin)
{
    sql_exec(txn, "INSERT INTO v1_pins VALUES (?1, ?2) ON CONFLICT (policy) DO UPDATE SET pin = ?2",
             V(policy), V(pin));
}
