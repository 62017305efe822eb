/* KeyValueEntry's collection. Only an entry's owner changes it. */
#include "base/id.h"
#include "store/records.h"
#include "store/sql.h"

bool store_add_entry(struct txn *txn, const struct entry *entry)
{
    return sql_exec(txn, "INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                    V(entry->space), V(entry->key), V(id_seq(entry->owner)), V(entry->value));
}

bool store_replace_entry(struct txn *txn, const struct entry *entry)
{
    return sql_exec(txn, "UPDATE entries SET value = ? WHERE space = ? AND key = ? AND owner = ?",
                    V(entry->value), V(entry->space), V(entry->key), V(id_seq(entry->owner)));
}

bool store_delete_entry(struct txn *txn, const struct entry *entry)
{
    return sql_exec(txn, "DELETE FROM entries WHERE space = ? AND key = ? AND owner = ?",
                    V(entry->space), V(entry->key), V(id_seq(entry->owner)));
}
