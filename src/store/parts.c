/* The parts of items' contents. One that is pending has the number 0, and one given up has -1. */
#include "base/buf.h"
#include "store/items.h"
#include "store/sql.h"

enum {
    BATCH = 64
};

#define COLUMNS(X) X(number) X(size) X(etag) X(due)
#define SELECT "SELECT id" COLUMNS(AS_NAME) " FROM parts WHERE "

void store_add_pending_part(struct txn *txn, const char *id, int64_t due)
{
    sql_exec(txn, "INSERT INTO parts VALUES (?1, ?1, 0, 0, NULL, ?2)", V(id), V(due));
}

bool store_adopt_part(struct txn *txn, const struct part *part, const char *content, int64_t due)
{
    if (!sql_count(txn,
                   "UPDATE parts SET content = ?, number = ?, size = ?, etag = ?, due = 0"
                   " WHERE id = ? AND number = 0",
                   V(content), V(part->number), V(part->size), V(part->etag), V(part->id)))
        return false;
    sql_exec(txn,
             "UPDATE parts SET due = ? WHERE content = ? AND number = ? AND due = 0 AND id <> ?",
             V(due), V(content), V(part->number), V(part->id));
    return true;
}

void store_abandon_part(struct txn *txn, const char *id, int64_t due)
{
    sql_exec(txn,
             "INSERT INTO parts VALUES (?1, ?1, -1, 0, NULL, ?2)"
             " ON CONFLICT (id) DO UPDATE SET number = -1, due = ?2",
             V(id), V(due));
}

void store_loosen_part(struct txn *txn, const char *id, int64_t due)
{
    sql_exec(txn, "UPDATE parts SET due = ? WHERE id = ?", V(due), V(id));
}

void store_loosen_content(struct txn *txn, const char *content, int64_t due)
{
    sql_exec(txn, "UPDATE parts SET due = ? WHERE content = ? AND due = 0", V(due), V(content));
}

void store_hold_content(struct txn *txn, const char *content, int64_t due)
{
    sql_exec(txn, "UPDATE parts SET due = ?1 WHERE content = ?2 AND due <> 0 AND due < ?1", V(due),
             V(content));
}

static struct parts read_parts(struct rows *rows)
{
    AUTO_BUF all = {0};

    while (rows_next(rows)) {
        struct part part = {.id = row_text(rows)}, *record = &part;

        COLUMNS(AS_READ)
        buf_add(&all, &part, sizeof part);
    }
    return (struct parts){pool_copy(txn_pool(rows->txn), buf_str(&all).ptr, all.len),
                          all.len / sizeof(struct part)};
}

struct parts store_get_parts(struct txn *txn, const char *content)
{
    AUTO_ROWS rows = sql_query(txn, SELECT "content = ? AND due = 0 ORDER BY number", V(content));

    return read_parts(&rows);
}

struct parts store_take_due_parts(struct txn *txn, int64_t now, int64_t *next)
{
    AUTO_ROWS rows = sql_query(txn, SELECT "due > 0 ORDER BY due LIMIT ?", V(BATCH + 1));
    struct parts first = read_parts(&rows), taken = {first.at, 0};

    for (; taken.count < first.count && taken.count < BATCH; taken.count++) {
        const struct part *part = &first.at[taken.count];

        if (part->due > now)
            break;
        if (part->number == 0)
            store_abandon_part(txn, part->id, part->due);
    }
    *next = taken.count < first.count ? first.at[taken.count].due : INT64_MAX;
    return taken;
}

void store_delete_part(struct txn *txn, const struct part *part)
{
    sql_exec(txn, "DELETE FROM parts WHERE id = ? AND due = ?", V(part->id), V(part->due));
}
