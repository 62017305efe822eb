/* Which files of a folder make an artifact. Whatever is listed here may become public. */
#include "client/artifact.h"

#include "base/file.h"
#include "client/migration_names.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

struct listing {
    const tako_artifact_source *source;
    enum artifact_kind kind;
    const char *root; /* the folder's real path, with a slash after it */
    json_t *excluded; /* real paths, as keys */
    json_t *files;
    struct error *error;
};

static bool is_hidden(const char *path)
{
    for (const char *name = path; name; name = strchr(name, '/')) {
        name += *name == '/';
        if (*name == '.' && !str_equal((struct str){name, strcspn(name, "/")}, STR(".well-known")))
            return true;
    }
    return false;
}

static int refuse(const struct listing *listing, const char *path, const char *why)
{
    return error_set(listing->error, "%s/%s %s", listing->source->folder, path, why);
}

/* The real path, to be freed, provided that the artifact may hold what is there. */
static char *resolve(const struct listing *listing, const char *path)
{
    AUTO_FREE char *whole = xasprintf("%s%s", listing->root, path);
    AUTO_FREE char *real = realpath(whole, NULL);
    const char *inside = real ? after_prefix(real, listing->root) : NULL;
    bool may_be_hidden = listing->source->paths && listing->kind != ARTIFACT_ASSETS;

    if (!real)
        error_errno(listing->error, "cannot read %s/%s", listing->source->folder, path);
    else if (!inside)
        refuse(listing, path, "leads out of the folder through a symbolic link");
    else if (!may_be_hidden && (is_hidden(inside) || is_hidden(path)))
        refuse(listing, path, "leads to a name that starts with a dot, which is never published");
    else
        return TAKE(real);
    return NULL;
}

static int add_file(struct listing *listing, const char *path)
{
    if (!is_artifact_path(str_of(path)))
        return refuse(listing, path,
                      "has a name that no artifact may hold: it must be " ARTIFACT_PATH_RULE);

    AUTO_FREE char *real = resolve(listing, path);
    struct stat status;

    if (!real)
        return -1;
    if (json_object_get(listing->excluded, real))
        return 0;
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode))
        return refuse(listing, path, "is not a regular file");
    json_object_set_new(listing->files, path, json_string_nocheck(real));
    if (json_object_size(listing->files) <= ARTIFACT_MAX_FILES)
        return 0;
    return error_set(listing->error, "%s has more than %d files, which is the limit of an artifact",
                     listing->source->folder, ARTIFACT_MAX_FILES);
}

/* 1 to pass over the entry and all that is under it. */
static int visit(struct listing *listing, const FTSENT *entry)
{
    const char *path = entry->fts_level ? entry->fts_path + strlen(listing->root) : "";
    bool is_migrations = listing->kind == ARTIFACT_MIGRATIONS;

    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
        errno = entry->fts_errno;
        return error_errno(listing->error, "cannot read %s/%s", listing->source->folder, path);
    }
    if (!*path || entry->fts_info == FTS_DP)
        return 0;
    if (is_hidden(entry->fts_name))
        return 1;
    if (entry->fts_info == FTS_DC)
        return refuse(listing, path, "is a symbolic link to a folder that holds it");
    if (is_migrations && migration_is_undo(entry->fts_path, entry->fts_name))
        return 1;
    if (entry->fts_info == FTS_D) {
        AUTO_FREE char *real = resolve(listing, path);

        return real ? json_object_get(listing->excluded, real) != NULL : -1;
    }
    if (is_migrations && fnmatch("*.sql", entry->fts_name, FNM_CASEFOLD) != 0)
        return 0;
    return add_file(listing, path);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static int by_version(const FTSENT **a, const FTSENT **b)
{
    return migration_compare((*a)->fts_name, (*b)->fts_name);
}

static int walk(struct listing *listing)
{
    bool is_migrations = listing->kind == ARTIFACT_MIGRATIONS;
    FTS *tree = fts_open((char *[]){(char *)listing->root, NULL}, FTS_LOGICAL,
                         is_migrations ? by_version : by_name);
    int result = 0;

    if (!tree)
        return error_errno(listing->error, "cannot read %s", listing->source->folder);
    for (FTSENT *entry; result >= 0 && (entry = fts_read(tree));)
        if ((result = visit(listing, entry)) > 0)
            fts_set(tree, entry, FTS_SKIP);
    fts_close(tree);
    if (result < 0)
        return -1;

    const char *doubtful = is_migrations ? migration_find_doubtful(listing->files) : NULL;
    if (doubtful)
        return refuse(listing, doubtful,
                      "may undo the other file of its number, and would run; if it does, end its "
                      "name in .down.sql, and if not, give it a number of its own");
    return 0;
}

json_t *artifact_files(const tako_artifact_source *source, enum artifact_kind kind,
                       struct error *error)
{
    AUTO_FREE char *dotted = xasprintf("%s/.", source->folder); /* which a file does not pass */
    AUTO_FREE char *folder = realpath(dotted, NULL);

    if (!folder) {
        error_errno(error, "cannot read the folder %s", source->folder);
        return NULL;
    }

    AUTO_FREE char *root = xasprintf("%s/", streq(folder, "/") ? "" : folder);
    json_auto_t *files = json_object(), *excluded = json_object();
    struct listing listing = {source, kind, root, excluded, files, error};

    for (const char *const *path = source->excluded; path && *path; path++) {
        AUTO_FREE char *real = realpath(*path, NULL);

        if (real)
            json_object_set_nocheck(excluded, real, json_null());
    }
    for (const char *const *path = source->paths; path && *path; path++)
        if (add_file(&listing, *path) < 0)
            return NULL;
    if (!source->paths && walk(&listing) < 0)
        return NULL;
    if (json_object_size(files))
        return TAKE(files);
    error_set(error, "%s holds no %s", source->folder,
              kind == ARTIFACT_MIGRATIONS ? ".sql file" : "file to publish");
    return NULL;
}
