#include "store/items.h"

#include "base/id.h"
#include "store/sql.h"

enum {
    BATCH = 256 /* items removed in one commit, so that other writes are not held up */
};

#define COLUMNS(X) X(etag) X(written_at) X(expires) X(label) X(content)
#define AT_KEY " FROM items WHERE collection = ? AND key = ?"

void store_add_collection(struct txn *txn, const char *uid)
{
    sql_exec(txn, "INSERT INTO collections VALUES (?)", V(id_seq(uid)));
}

bool store_has_collection(struct txn *txn, const char *uid)
{
    return sql_int(0, txn, "SELECT 1 FROM collections WHERE seq = ?", V(id_seq(uid)));
}

bool store_drop_collection(struct txn *txn, const char *uid)
{
    sql_exec(txn, "DELETE FROM collections WHERE seq = ?", V(id_seq(uid)));
    return sql_int(0, txn, "SELECT 1 FROM items WHERE collection = ? LIMIT 1", V(id_seq(uid)));
}

static void delete_row(struct txn *txn, int64_t collection, struct str key)
{
    sql_exec(txn, "DELETE" AT_KEY, V(collection), V(key));
}

#define SOME_ITEMS(which) "SELECT collection, key, content FROM items WHERE " which " LIMIT ?"

/* Returns how many there were. */
static int remove_items(struct rows rows, int64_t due)
{
    int count = 0;

    for (; rows_next(&rows); count++) {
        int64_t collection = row_int(&rows);
        struct str key = row_bytes(&rows);
        const char *content = row_text(&rows);

        delete_row(rows.txn, collection, key);
        if (content)
            store_loosen_content(rows.txn, content, due);
    }
    return count;
}

bool store_purge_collection(struct txn *txn, const char *uid, int64_t due)
{
    return remove_items(sql_query(txn, SOME_ITEMS("collection = ?"), V(id_seq(uid)), V(BATCH)),
                        due) == BATCH;
}

int64_t store_expire_items(struct txn *txn, int64_t now, int64_t due)
{
    remove_items(sql_query(txn, SOME_ITEMS("expires > 0 AND expires <= ?"), V(now), V(BATCH)), due);
    return sql_int(INT64_MAX, txn,
                   "SELECT expires FROM items WHERE expires > 0 ORDER BY expires LIMIT 1");
}

static bool read_item(struct rows *rows, struct item *record)
{
    if (!rows_next(rows))
        return false;
    record->size = row_int(rows);
    COLUMNS(AS_READ)
    return true;
}

bool store_get_item(struct txn *txn, struct item *item, bool with_value)
{
    const char *sql = with_value ? "SELECT size" COLUMNS(AS_NAME) ", value" AT_KEY
                                 : "SELECT size" COLUMNS(AS_NAME) AT_KEY;
    AUTO_ROWS rows = sql_query(txn, sql, V(id_seq(item->collection)), V(item->key));

    if (!read_item(&rows, item))
        return false;
    if (with_value)
        item->value = row_bytes(&rows);
    return true;
}

void store_put_item(struct txn *txn, const struct item *item)
{
    static const char sql[] = "INSERT INTO items VALUES (?, ?, ?" COLUMNS(
        AS_MARK) ", ?) ON CONFLICT (collection, key)"
                 " DO UPDATE SET size = excluded.size, value = excluded.value" COLUMNS(AS_EXCLUDED);
    const struct item *record = item;

    sql_exec(txn, sql, V(id_seq(item->collection)), V(item->key), V(item->size) COLUMNS(AS_VALUE),
             V(item->value));
}

void store_delete_item(struct txn *txn, const struct item *item)
{
    delete_row(txn, id_seq(item->collection), item->key);
}

void store_list_items(struct txn *txn, const struct item_range *range,
                      bool (*visit)(const struct item *, void *), void *context)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT key, size, etag, written_at FROM items"
                               " WHERE collection = ? AND key >= ? AND key < ?"
                               " AND (expires = 0 OR expires > ?) ORDER BY key LIMIT ?",
                               V(id_seq(range->collection)), V(range->from), V(range->until),
                               V(range->now), V(range->limit));

    while (rows_next(&rows)) {
        struct item item = {.key = row_view(&rows)};

        item.size = row_int(&rows);
        item.etag = row_text(&rows);
        item.written_at = row_int(&rows);
        if (!visit(&item, context))
            break;
    }
}
