/* KeyValueEntry's collection. Only an entry's owner changes it. */
#include "base/id.h"
#include "store/records.h"
#include "store/sql.h"

static const char taken[] = "SELECT 1 FROM entries WHERE space = ? AND key = ?";

void store_foresee_entry(struct txn *txn, const struct entry *entry)
{
    sql_foresee(txn, STATEMENT(taken, V(entry->space), V(entry->key)));
}

bool store_add_entry(struct txn *txn, const struct entry *entry)
{
    if (sql_int(0, txn, taken, V(entry->space), V(entry->key)))
        return false;
    sql_forget(txn, STATEMENT(taken, V(entry->space), V(entry->key)));
    sql_exec(txn, "INSERT INTO entries VALUES (?, ?, ?, ?)", V(entry->space), V(entry->key),
             V(id_seq(entry->owner)), V(entry->value));
    return true;
}

bool store_replace_entry(struct txn *txn, const struct entry *entry)
{
    return sql_count(txn, "UPDATE entries SET value = ? WHERE space = ? AND key = ? AND owner = ?",
                     V(entry->value), V(entry->space), V(entry->key), V(id_seq(entry->owner)));
}

void store_delete_entry(struct txn *txn, const struct entry *entry)
{
    sql_forget(txn, STATEMENT(taken, V(entry->space), V(entry->key)));
    sql_exec(txn, "DELETE FROM entries WHERE space = ? AND key = ? AND owner = ?", V(entry->space),
             V(entry->key), V(id_seq(entry->owner)));
}
