#include "base/clock.h"
#include "base/id.h"
#include "store/sql.h"
#include "store/v1.h"
#include "wire/v1.h"

/* clang-format off */
#define COLUMNS(X) X(space) X(digest) X(committed) X(expires) X(document)
#define SELECT "SELECT holder" COLUMNS(AS_NAME) " FROM v1_manifests WHERE expires > ?1 AND "
static const char upsert[] =
    "INSERT INTO v1_manifests (holder" COLUMNS(AS_NAME) ") VALUES (?" COLUMNS(AS_MARK) ")"
    " ON CONFLICT (holder) DO UPDATE SET committed = excluded.committed, expires = excluded.expires";

/* Whether the principal ?3 may have what `space` holds. 5 is MAY_READ | MAY_USE. */
#define WITHIN_REACH                                                                               \
    "(space = '" V1_UPLOADER "' || ?3 OR space IN"                                                 \
    " (SELECT '" V1_MARK "' || space FROM grants WHERE principal = ?3 AND permissions & 5 <> 0)"   \
    " OR space > '" V1_MARK "' AND (SELECT admin FROM principals WHERE name = ?3) = 1)"
/* clang-format on */

static bool read_manifest(struct txn *txn, const char *sql, const char *key, const char *whose,
                          struct v1_manifest *record)
{
    AUTO_ROWS found = sql_query(txn, sql, V(clock_now()), V(key), V(whose));
    struct rows *rows = &found;

    if (!rows_next(rows))
        return false;
    AS_READ(holder) COLUMNS(AS_READ);
    return true;
}

bool store_v1_get_upload(struct txn *txn, const char *space, const char *id,
                         struct v1_manifest *record)
{
    return read_manifest(txn, SELECT "holder = ?2 AND space = ?3", id, space, record);
}

bool store_v1_find_upload(struct txn *txn, const char *space, const char *digest,
                          struct v1_manifest *record)
{
    return read_manifest(txn, SELECT "digest = ?2 AND space = ?3 LIMIT 1", digest, space, record);
}

bool store_v1_find_manifest(struct txn *txn, const char *principal, const char *digest,
                            struct v1_manifest *record)
{
    return read_manifest(txn,
                         SELECT "digest = ?2 AND committed = 1 AND " WITHIN_REACH
                                " ORDER BY expires DESC LIMIT 1",
                         digest, principal, record);
}

bool store_v1_holds_file(struct txn *txn, const char *principal, const char *digest)
{
    return sql_int(0, txn,
                   "SELECT 1 FROM artifacts WHERE digest = ?2 AND (owner > 0 OR expires > ?1)"
                   " AND " WITHIN_REACH " LIMIT 1",
                   V(clock_now()), V(digest), V(principal));
}

void store_v1_put_manifest(struct txn *txn, const struct v1_manifest *record)
{
    sql_exec(txn,
             "DELETE FROM v1_manifests WHERE holder IN"
             " (SELECT holder FROM v1_manifests WHERE expires <= ? ORDER BY expires LIMIT 16)",
             V(clock_now()));
    sql_exec(txn, upsert, V(record->holder) COLUMNS(AS_VALUE));
}

void store_v1_drop_manifest(struct txn *txn, const char *holder)
{
    sql_exec(txn, "DELETE FROM v1_manifests WHERE holder = ?", V(holder));
}

void store_v1_adopt_file(struct txn *txn, const struct v1_manifest *custody, const char *digest)
{
    sql_exec(txn,
             "INSERT INTO artifacts (digest, space, owner, expires, size, unused)"
             " SELECT digest, ?2, ?3, 0, size, 0 FROM artifacts WHERE digest = ?1 LIMIT 1"
             " ON CONFLICT DO NOTHING",
             V(digest), V(custody->space), V(id_seq(custody->holder)));
    sql_exec(txn,
             "UPDATE artifacts SET unused = 0 WHERE digest = ? AND space > '" V1_MARK
             "' AND owner = 0",
             V(digest));
}
