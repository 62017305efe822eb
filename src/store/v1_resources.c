#include "base/clock.h"
#include "base/id.h"
#include "store/sql.h"
#include "store/v1.h"

/* clang-format off */
#define CHANGING(X) X(generation) X(revision) X(document) X(held) X(wanted)
#define COLUMNS(X) X(space) X(address) X(form) CHANGING(X)
#define SELECT "SELECT uid" COLUMNS(AS_NAME) " FROM v1_resources "
static const char upsert[] =
    "INSERT INTO v1_resources (seq, uid" COLUMNS(AS_NAME) ") VALUES (?, ?" COLUMNS(AS_MARK) ")"
    " ON CONFLICT (seq) DO UPDATE SET uid = excluded.uid" CHANGING(AS_EXCLUDED);
/* No address has a '~', or anything that sorts after it. */
static const char listed[] =
    "SELECT address, phase, last_operation, page.document FROM (SELECT seq, address, document"
    " FROM v1_resources WHERE space = ? AND address > ? AND address < ? || '~'"
    " ORDER BY address LIMIT ?) AS page JOIN resources USING (seq) ORDER BY address";

#define REPLAY(X) X(space) X(uid) X(operation) X(expires) X(status) X(revision) X(body)
static const char replayed[] =
    "SELECT fingerprint" REPLAY(AS_NAME) " FROM v1_replays WHERE key = ? AND expires > ?";
static const char add_replay[] =
    "INSERT INTO v1_replays (key, fingerprint" REPLAY(AS_NAME) ") VALUES (?, ?" REPLAY(AS_MARK) ")"
    " ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint" REPLAY(AS_EXCLUDED);
/* clang-format on */

static bool read_resource(struct rows first, struct v1_resource *record)
{
    AUTO_ROWS found = first;
    struct rows *rows = &found;

    if (!rows_next(rows))
        return false;
    AS_READ(uid) COLUMNS(AS_READ);
    return true;
}

bool store_v1_get_resource(struct txn *txn, const char *uid, struct v1_resource *record)
{
    return read_resource(sql_query(txn, SELECT "WHERE seq = ? AND uid = ?", V(id_seq(uid)), V(uid)),
                         record);
}

bool store_v1_find_resource(struct txn *txn, const char *space, const char *address,
                            struct v1_resource *record)
{
    return read_resource(
        sql_query(txn, SELECT "WHERE space = ? AND address = ?", V(space), V(address)), record);
}

void store_v1_list_resources(struct txn *txn, const char *space, const char *prefix,
                             struct span span, bool (*visit)(const struct v1_view *, void *),
                             void *context)
{
    AUTO_ROWS rows = sql_query(txn, listed, V(space), V(*span.after ? span.after : prefix),
                               V(prefix), V(span.limit));

    while (rows_next(&rows)) {
        struct v1_view view = {.address = row_text(&rows)};

        view.phase = (enum phase)row_int(&rows);
        view.last_operation = row_text(&rows);
        view.document = row_view(&rows);
        if (!visit(&view, context))
            break;
    }
}

void store_v1_put_resource(struct txn *txn, const struct v1_resource *record)
{
    sql_exec(txn, upsert, V(id_seq(record->uid)), V(record->uid) COLUMNS(AS_VALUE));
}

void store_v1_drop_resource(struct txn *txn, const char *uid)
{
    sql_exec(txn, "DELETE FROM v1_resources WHERE seq = ?", V(id_seq(uid)));
}

struct str store_v1_get_result(struct txn *txn, const char *operation)
{
    return sql_bytes(txn, "SELECT document FROM v1_results WHERE seq = ?", V(id_seq(operation)));
}

void store_v1_add_result(struct txn *txn, const char *operation, struct str document)
{
    sql_exec(txn, "INSERT INTO v1_results VALUES (?, ?)", V(id_seq(operation)), V(document));
}

bool store_v1_get_replay(struct txn *txn, const char *key, struct v1_replay *record)
{
    AUTO_ROWS found = sql_query(txn, replayed, V(key), V(clock_now()));
    struct rows *rows = &found;

    if (!rows_next(rows))
        return false;
    AS_READ(fingerprint) REPLAY(AS_READ);
    return true;
}

void store_v1_add_replay(struct txn *txn, const struct v1_replay *record)
{
    sql_exec(txn,
             "DELETE FROM v1_replays WHERE key IN"
             " (SELECT key FROM v1_replays WHERE expires <= ? ORDER BY expires LIMIT 16)",
             V(clock_now()));
    sql_exec(txn, add_replay, V(record->key), V(record->fingerprint) REPLAY(AS_VALUE));
}

void store_v1_drop_replays(struct txn *txn, const char *uid, const char *spared)
{
    sql_exec(txn, "DELETE FROM v1_replays WHERE uid = ? AND (operation IS NULL OR operation <> ?)",
             V(uid), V(spared));
}

void store_v1_drop_replay_of(struct txn *txn, const char *uid, const char *operation)
{
    sql_exec(txn, "DELETE FROM v1_replays WHERE uid = ? AND operation = ?", V(uid), V(operation));
}

void store_v1_forget_space(struct txn *txn, const char *space)
{
    sql_exec(txn, "DELETE FROM v1_replays WHERE space = ?", V(space));
}
