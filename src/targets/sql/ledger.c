/* The table, in the tenant's own file, of the migrations that have been applied to it. */
#include "base/clock.h"
#include "targets/sql/internal.h"
#include "wire/artifact.h"

enum {
    DIGEST_LENGTH = 64,
};

/* NULL unless the row is what ledger_append() would have written at that position. */
static json_t *read_entry(sqlite3_stmt *row, size_t position)
{
    struct str path = str_of(column_text(row, 1)), digest = str_of(column_text(row, 2));

    if (position > ARTIFACT_MAX_FILES || sqlite3_column_int64(row, 0) != (int64_t)position ||
        !is_artifact_path(path) || digest.len != DIGEST_LENGTH ||
        strspn(digest.ptr, "0123456789abcdef") != DIGEST_LENGTH)
        return NULL;
    return json_pack("{ss ss ss ss}", "path", path.ptr, "sha256", digest.ptr, "appliedAt",
                     column_text(row, 3), "appliedBy", column_text(row, 4));
}

static int read_entries(json_t *entries, struct database *database, struct db_failure *failure)
{
    AUTO_STATEMENT rows = db_prepare(
        database,
        "SELECT position, path, sha256, applied_at, applied_by FROM " LEDGER " ORDER BY 1",
        failure);
    int code;

    if (!rows)
        return failure->fault == DB_BAD_SQL
                   ? db_fail(failure, DB_HISTORY, "the ledger's table is missing or damaged")
                   : -1;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
        size_t position = json_array_size(entries) + 1;

        if (json_array_append_new(entries, read_entry(rows, position)) < 0)
            return db_fail(failure, DB_HISTORY, "entry %zu of the ledger is damaged", position);
    }
    if (code == SQLITE_ERROR)
        return db_fail(failure, DB_HISTORY, "the ledger's table is missing or damaged");
    return code == SQLITE_DONE ? 0 : db_failed(database, code, failure);
}

json_t *ledger_read(struct database *database, struct db_failure *failure)
{
    json_auto_t *entries = json_array();

    return read_entries(entries, database, failure) < 0 ? NULL : TAKE(entries);
}

json_t *db_ledger(struct database *database, struct db_failure *failure)
{
    return db_open(database, failure) < 0 ? NULL : ledger_read(database, failure);
}

int ledger_append(struct database *database, size_t position, const json_t *file,
                  const char *author, struct db_failure *failure)
{
    AUTO_STATEMENT insert =
        db_prepare(database, "INSERT INTO " LEDGER " VALUES (?, ?, ?, ?, ?)", failure);
    AUTO_BUF now = {0};

    clock_format(&now, clock_now());

    json_auto_t *row = json_pack("[I O O s s]", (json_int_t)position, json_object_get(file, "path"),
                                 json_object_get(file, "sha256"), now.ptr, author);
    if (!insert || values_bind(database, insert, row, 0, failure) < 0)
        return -1;

    int code = sqlite3_step(insert);
    return code == SQLITE_DONE ? 0 : db_failed(database, code, failure);
}

int ledger_check_prefix(const json_t *entries, const json_t *files, const char *source,
                        struct db_failure *failure)
{
    const json_t *entry;
    size_t i;

    json_array_foreach(entries, i, entry) {
        const json_t *file = json_array_get(files, i);
        const char *path = json_get_text(entry, "path");

        if (!file)
            return db_fail(failure, DB_HISTORY, "%s has been applied, and %s ends before it", path,
                           source);
        if (!json_same(json_object_get(entry, "path"), json_object_get(file, "path")))
            return db_fail(failure, DB_HISTORY, "%s was applied as number %zu, where %s has %s",
                           path, i + 1, source, json_get_text(file, "path"));
        if (!json_same(json_object_get(entry, "sha256"), json_object_get(file, "sha256")))
            return db_fail(failure, DB_HISTORY,
                           "%s has changed since it was applied; put the change in a new file",
                           path);
    }
    return 0;
}
