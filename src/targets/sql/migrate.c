/* A file's statements and its entry in the ledger commit together, so it is applied exactly once.
 */
#include "targets/sql/internal.h"

#include <errno.h>

static int read_verified(struct buf *out, const struct db_migration *migration, const json_t *file,
                         struct db_failure *failure)
{
    struct error cause;

    if (migration->read(json_get_text(file, "sha256"), out, &cause) == 0)
        return 0;
    if (errno != ENOENT && errno != EBADMSG && errno != EFBIG)
        return db_unavailable(failure, &cause);
    return db_fail(failure, DB_ARTIFACT, "the stored %s is missing or damaged; update the Set",
                   json_get_text(file, "path"));
}

static int apply(struct database *database, const struct db_migration *migration, size_t index,
                 struct db_failure *failure)
{
    const json_t *file = json_array_get(migration->files, index);
    AUTO_BUF content = {0};

    if (read_verified(&content, migration, file, failure) < 0 || db_open(database, failure) < 0)
        return -1;

    struct db_script script = {
        .name = json_get_text(file, "path"),
        .text = buf_str(&content),
        .rights = migration->rights | DB_SCHEMA,
    };
    bool ran = script_begin(database, failure) == 0 &&
               script_run(database, &script, failure) == 0 &&
               ledger_append(database, index + 1, file, migration->author, failure) == 0;
    return script_end(database, ran ? 0 : -1, failure);
}

int db_migrate(struct database *database, struct db_migration *migration,
               struct db_failure *failure)
{
    size_t count = json_array_size(migration->files);

    for (size_t i = 0; i < count; i++) {
        AUTO_BUF content = {0};

        if (read_verified(&content, migration, json_array_get(migration->files, i), failure) < 0)
            return -1;
    }

    json_auto_t *entries = db_ledger(database, failure);
    if (!entries || ledger_check_prefix(entries, migration->files, "the Set", failure) < 0)
        return -1;
    for (size_t i = json_array_size(entries); i < count; i++, migration->applied++)
        if (apply(database, migration, i, failure) < 0)
            return -1;
    return 0;
}
