/*
 * The lowest seqs among many, for a page. ORDER BY with LIMIT keeps them in a B-tree, at several
 * times the cost. In SQL, offer(seq) gives whether it was kept, and the table `shortlist` has those
 * that were, in order, as its rowids.
 */
#include "store/sqlite/sqlite.h"

struct cursor {
    sqlite3_vtab_cursor visible;
    int64_t at;
};

void shortlist_begin(struct txn *txn, int64_t *seqs, int64_t wanted)
{
    struct shortlist *list = &sqlite_of(txn)->shortlist;

    list->seqs = seqs;
    list->count = 0;
    list->wanted = wanted;
}

static void offer(sqlite3_context *call, int count, sqlite3_value **values)
{
    struct shortlist *list = sqlite3_user_data(call);
    int64_t seq = sqlite3_value_int64(values[count - 1]), at = 0;
    bool is_kept = list->count < list->wanted || seq < list->seqs[list->count - 1];

    sqlite3_result_int(call, is_kept);
    if (!is_kept)
        return;
    if (list->count < list->wanted)
        list->count++;
    for (int64_t span = list->count; span > 1; span -= span / 2)
        at += list->seqs[at + span / 2 - 1] < seq ? span / 2 : 0;
    memmove(list->seqs + at + 1, list->seqs + at, (list->count - 1 - at) * sizeof seq);
    list->seqs[at] = seq;
}

static int open_table(sqlite3 *db, void *list, int count, const char *const *arguments,
                      sqlite3_vtab **table, char **error)
{
    (void)count, (void)arguments, (void)error;
    *table = &((struct shortlist *)list)->table;
    return sqlite3_declare_vtab(db, "CREATE TABLE shortlist (unused)");
}

static int close_table(sqlite3_vtab *table)
{
    (void)table;
    return SQLITE_OK;
}

static int plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    (void)table, (void)info;
    return SQLITE_OK;
}

static struct cursor *cursor_of(sqlite3_vtab_cursor *visible)
{
    return CONTAINER(visible, struct cursor, visible);
}

static const struct shortlist *list_of(const sqlite3_vtab_cursor *cursor)
{
    return CONTAINER(cursor->pVtab, struct shortlist, table);
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    (void)table;
    *cursor = xcalloc(1, sizeof(struct cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static int first(sqlite3_vtab_cursor *cursor, int number, const char *text, int count,
                 sqlite3_value **values)
{
    (void)number, (void)text, (void)count, (void)values;
    cursor_of(cursor)->at = 0;
    return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *cursor)
{
    cursor_of(cursor)->at++;
    return SQLITE_OK;
}

static int has_ended(sqlite3_vtab_cursor *cursor)
{
    return cursor_of(cursor)->at >= list_of(cursor)->count;
}

static int read_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
    *rowid = list_of(cursor)->seqs[cursor_of(cursor)->at];
    return SQLITE_OK;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *call, int column)
{
    (void)cursor, (void)call, (void)column;
    return SQLITE_OK;
}

void shortlist_register(struct sqlite *sqlite)
{
    static const sqlite3_module module = {
        .xConnect = open_table,
        .xDisconnect = close_table,
        .xBestIndex = plan,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = first,
        .xNext = next,
        .xEof = has_ended,
        .xRowid = read_rowid,
        .xColumn = read_column,
    };

    sqlite3_create_module(sqlite->db, "shortlist", &module, &sqlite->shortlist);
    sqlite3_create_function(sqlite->db, "offer", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                            &sqlite->shortlist, offer, NULL, NULL);
}
