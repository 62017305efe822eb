/* A file's statements and its ledger entry commit together, so it is applied exactly once. */
#include "base/sha256.h"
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

static bool has_digest_with(const char *line_end, struct str text, const char *digest)
{
    AUTO_BUF converted = {0};

    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\n')
            buf_puts(&converted, line_end);
        else if (text.ptr[i] != '\r' || text.ptr[i + 1] != '\n')
            buf_putc(&converted, text.ptr[i]);
    }
    return streq(sha256_text(buf_str(&converted)).text, digest);
}

/* A checkout may convert them, and nobody would see what has changed. `entry` may be NULL. */
static int check_line_ends(const json_t *entry, const json_t *file, struct str text,
                           struct db_failure *failure)
{
    static const char *const ends[][2] = {{"LF", "\n"}, {"CRLF", "\r\n"}};
    const char *applied = json_get_text(entry, "sha256");

    if (!applied || streq(applied, json_get_text(file, "sha256")))
        return 0;
    for (size_t i = 0; i < COUNT(ends); i++)
        if (has_digest_with(ends[i][1], text, applied))
            return db_fail(failure, DB_HISTORY,
                           "%s was applied with %s line endings, and only those have changed; "
                           "convert them back, and keep Git from changing them with `*.sql -text` "
                           "in .gitattributes",
                           json_get_text(file, "path"), ends[i][0]);
    return 0;
}

int db_migrate(struct database *database, struct db_migration *migration,
               struct db_failure *failure)
{
    size_t count = json_array_size(migration->files);
    json_auto_t *entries = db_ledger(database, failure);

    if (!entries)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const json_t *file = json_array_get(migration->files, i);
        AUTO_BUF content = {0};

        if (read_verified(&content, migration, file, failure) < 0 ||
            check_line_ends(json_array_get(entries, i), file, buf_str(&content), failure) < 0)
            return -1;
    }
    if (ledger_check_prefix(entries, migration->files, "the Set", failure) < 0)
        return -1;
    for (size_t i = json_array_size(entries); i < count; i++, migration->applied++)
        if (apply(database, migration, i, failure) < 0)
            return -1;
    return 0;
}
