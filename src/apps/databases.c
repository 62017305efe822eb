#include "apps/databases.h"

#include "apps/actors/actors.h"
#include "apps/sql/sqlite.h"
#include "base/file.h"
#include "wire/v1.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

/* Below the first folder, each starts with the UID of the Resource that it belongs to. */
static const char *const patterns[] = {DB_FOLDER "/*" DB_SUFFIX, ACTORS_FOLDER "/*/*" DB_SUFFIX};

const struct database_kind database_kinds[] = {
    {SQLITE_DATABASE, DB_FOLDER "/", DB_SUFFIX, "it is missing"},
    {V1_TARGET "SQLiteDatabase", DB_FOLDER "/", DB_SUFFIX, "it is missing"},
    {ACTOR_NAMESPACE, ACTORS_FOLDER "/", "/" NAMESPACE_MARK,
     "it is missing, and any Actor's store may have gone with it; put back the whole folder"},
    {0},
};

bool is_database_name(const char *name)
{
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_PATHNAME | FNM_PERIOD) == 0)
            return true;
    return false;
}

char *database_owner(const char *name)
{
    const char *rest = strchr(name, '/') + 1;

    return xstrndup(rest, strcspn(rest, "./"));
}

static char *witness_of(const char *path)
{
    const char *name = strrchr(path, '/') + 1;

    return xasprintf("%.*s" STORE_WITNESS "%.*s", (int)(name - path), path, (int)strcspn(name, "."),
                     name);
}

/* It needs no sync: one that a power cut takes is made again at the store's next use. */
int database_witness(const char *path, struct error *error)
{
    AUTO_FREE char *witness = witness_of(path);
    AUTO_FD fd = open(witness, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    return fd < 0 ? error_errno(error, "cannot write %s", witness) : 0;
}

int database_was_made(const char *path, struct error *error)
{
    AUTO_FREE char *witness = witness_of(path);

    return db_exists(witness, error);
}

static void walk(json_t *found, const char *folder, const char *part, int depth)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, part);
    struct error error;
    json_auto_t *entries = folder_list(path, &error);

    if (!entries && errno != ENOTDIR)
        json_object_set_new_nocheck(found, part, json_string_nocheck(error.message));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i));
        const char *digest = after_prefix(entry, STORE_WITNESS);
        AUTO_FREE char *name = xasprintf("%s/%s%s", part, digest ?: entry, digest ? DB_SUFFIX : "");

        if (depth > 0)
            walk(found, folder, name, depth - 1);
        else if (is_database_name(name))
            json_object_set_new_nocheck(found, name, json_null());
    }
}

json_t *databases_list(const char *folder)
{
    json_t *found = json_object();

    walk(found, folder, DB_FOLDER, 0);
    walk(found, folder, ACTORS_FOLDER, 1);
    return found;
}

static int fail_on(const char *path)
{
    errno = db_exists(path, &(struct error){0}) == 0 ? ENOENT : EIO;
    return -1;
}

int database_copy(const char *folder, const char *name, const char *scratch, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

    if (db_snapshot(path, scratch, error) < 0)
        return fail_on(path);

    int fd = open(scratch, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "cannot read %s", scratch);
    unlink(scratch);
    return fd < 0 ? fail_on(path) : fd;
}

int database_check(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

    return db_check(path, error) < 0 ? fail_on(path) : 0;
}
