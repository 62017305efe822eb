/*
 * Blobs as files, DATA/blobs/KIND/REST, or in a depot.
 *
 * 1. A draft is written in .drafts, synced, and then renamed, so a name never shows part of a blob.
 * 2. A reader in another process, which a backup is, holds a read lock on the folder. While there
 *    is one, removing a blob only moves it to .removed, where such a reader still finds it.
 * 3. What goes to a depot or comes from one passes through a draft, so memory never holds it.
 * 4. The cache is no proof that a depot has an artifact: another node may have removed it.
 */
#include "targets/blobs.h"

#include "base/file.h"
#include "base/id.h"
#include "targets/file_cache.h"
#include "targets/file_digest.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define DRAFTS ".drafts"
#define REMOVED ".removed"
#define CACHE ".cache"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

enum {
    MAX_EXTENT_BYTES = 8 << 20 /* that one request to a depot brings */
};

struct blobs {
    char *path;
    int fd;
    bool pinned;
    struct depot *depot;      /* may be NULL */
    struct file_cache *cache; /* likewise */
};

struct draft {
    struct blobs *blobs;
    char *path; /* NULL once it is committed */
    int fd;
};

bool is_blob_name(const char *name)
{
    size_t kind = strspn(name, NAME_CHARACTERS);
    size_t rest = kind && name[kind] == '/' ? strspn(name + kind + 1, NAME_CHARACTERS) : 0;

    return rest && !name[kind + 1 + rest];
}

static char *name_when_removed(const char *name)
{
    char *removed = xasprintf(REMOVED "/%s", name);

    *strrchr(removed, '/') = '.';
    return removed;
}

/* A lock of this descriptor's own is not seen. */
static bool has_reader(const struct blobs *blobs)
{
    struct flock lock = {.l_type = F_WRLCK};

    return fcntl(blobs->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

json_t *blobs_list(struct blobs *blobs, const char *kind, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", blobs->path, kind);

    return folder_list(path, error);
}

static int clear(struct blobs *blobs, const char *part, struct error *error)
{
    json_auto_t *names = blobs_list(blobs, part, error);

    if (!names)
        return -1;
    /* A reader that comes after the listing needs nothing that is in it. */
    if (streq(part, REMOVED) && has_reader(blobs))
        return 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO_FREE char *name =
            xasprintf("%s/%s", part, json_string_value(json_array_get(names, i)));

        if (unlinkat(blobs->fd, name, 0) < 0 && errno != ENOENT)
            return error_errno(error, "cannot remove %s/%s", blobs->path, name);
    }
    return 0;
}

static struct blobs *attach(const char *folder)
{
    struct blobs *blobs = xcalloc(1, sizeof *blobs);

    blobs->path = xasprintf("%s/" BLOBS_FOLDER, folder);
    blobs->fd = open(blobs->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return blobs;
}

struct blobs *blobs_open(const char *folder, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" BLOBS_FOLDER, folder);

    if (folder_create(path, error) < 0)
        return NULL;
    AUTO_BLOBS blobs = attach(folder);
    if (blobs->fd < 0)
        error_errno(error, "cannot open %s", path);
    else if (clear(blobs, DRAFTS, error) == 0 && clear(blobs, REMOVED, error) == 0)
        return TAKE(blobs);
    return NULL;
}

struct blobs *blobs_pin(const char *folder, struct error *error)
{
    AUTO_BLOBS blobs = attach(folder);

    /* A folder that no Host has served from has no blobs, and gets nothing from a reader. */
    if (blobs->fd < 0 && errno == ENOENT)
        return TAKE(blobs);
    if (blobs->fd < 0 || fcntl(blobs->fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) < 0) {
        error_errno(error, "cannot lock %s", blobs->path);
        return NULL;
    }
    blobs->pinned = true;
    return TAKE(blobs);
}

void blobs_close(struct blobs *blobs)
{
    struct error ignored; /* what stays goes at the next start */

    if (!blobs)
        return;
    if (blobs->pinned) {
        fcntl(blobs->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        clear(blobs, REMOVED, &ignored);
    }
    if (blobs->depot)
        blobs->depot->free(blobs->depot);
    file_cache_close(blobs->cache);
    close_pointer(&blobs->fd);
    free(blobs->path);
    free(blobs);
}

void blobs_use_depot(struct blobs *blobs, struct depot *depot)
{
    blobs->depot = depot;
}

int blobs_use_cache(struct blobs *blobs, int64_t max_bytes, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" CACHE, blobs->path);

    blobs->cache = file_cache_open(path, max_bytes, error);
    return blobs->cache ? 0 : -1;
}

bool blobs_are_awaited(const struct blobs *blobs)
{
    return blobs->depot && !blobs->depot->is_elsewhere && has_reader(blobs);
}

typedef int blob_visitor(struct blobs *blobs, const char *name, struct error *error);

static int visit_kind(struct blobs *blobs, const char *kind, blob_visitor *visit,
                      struct error *error)
{
    json_auto_t *rests = blobs_list(blobs, kind, error);

    for (size_t i = 0; i < json_array_size(rests); i++) {
        AUTO_FREE char *name =
            xasprintf("%s/%s", kind, json_string_value(json_array_get(rests, i)));

        if (is_blob_name(name) && visit(blobs, name, error) < 0)
            return -1;
    }
    return rests ? 0 : -1;
}

static int visit_own(struct blobs *blobs, blob_visitor *visit, struct error *error)
{
    json_auto_t *kinds = folder_list(blobs->path, error);

    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const char *kind = json_string_value(json_array_get(kinds, i));

        if (*kind != '.' && visit_kind(blobs, kind, visit, error) < 0)
            return -1;
    }
    return kinds ? 0 : -1;
}

static int copy_to_depot(struct blobs *blobs, const char *name, struct error *error)
{
    AUTO_FD fd = openat(blobs->fd, name, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "cannot read %s/%s", blobs->path, name);
    return blobs->depot->put(blobs->depot, name, fd, error);
}

int blobs_copy_to_depot(struct blobs *blobs, struct error *error)
{
    return visit_own(blobs, copy_to_depot, error);
}

/* 1, 0 or -1. */
static int is_elsewhere(const struct blobs *blobs, bool to_write, struct error *error)
{
    struct depot *depot = blobs->depot;
    int result =
        depot && depot->is_elsewhere ? depot->is_elsewhere(depot, to_write, error) : !!depot;

    errno = EHOSTUNREACH;
    return result;
}

/* Its name in the cache; NULL if it has no place there. */
static const char *cached_name(const struct blobs *blobs, const char *name)
{
    return blobs->cache ? after_prefix(name, ARTIFACT_BLOB) : NULL;
}

/* Creates the folder that a name lies in, and returns its path. */
static char *make_parent(const struct blobs *blobs, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", blobs->path, name);

    return folder_create(dirname(path), error) < 0 ? NULL : TAKE(path);
}

char *draft_path(struct blobs *blobs, struct error *error)
{
    AUTO_POOL pool = {0};
    AUTO_FREE char *name = xasprintf(DRAFTS "/%s", id_new(&pool, 'd'));
    AUTO_FREE char *parent = make_parent(blobs, name, error);

    return parent ? xasprintf("%s/%s", blobs->path, name) : NULL;
}

struct draft *draft_begin(struct blobs *blobs, struct error *error)
{
    AUTO_FREE char *path = draft_path(blobs, error);

    if (!path)
        return NULL;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_errno(error, "cannot write in %s", blobs->path);
        return NULL;
    }
    struct draft *draft = xmalloc(sizeof *draft);
    *draft = (struct draft){blobs, TAKE(path), fd};
    return draft;
}

int draft_write(struct draft *draft, struct str bytes, struct error *error)
{
    if (file_write_fd(draft->fd, bytes) < 0)
        return error_errno(error, "cannot write in %s", draft->blobs->path);
    return 0;
}

int draft_descriptor(const struct draft *draft)
{
    return draft->fd;
}

static int commit_here(struct draft *draft, const char *name, struct error *error)
{
    const struct blobs *blobs = draft->blobs;
    AUTO_FREE char *parent = make_parent(blobs, name, error);

    if (!parent)
        return -1;
    if (fdatasync(draft->fd) < 0 || renameat(AT_FDCWD, draft->path, blobs->fd, name) < 0)
        return error_errno(error, "cannot write %s/%s", blobs->path, name);
    free(TAKE(draft->path));
    return folder_sync(parent, error);
}

static void keep_copy(const struct draft *draft, const char *name)
{
    const char *copy = cached_name(draft->blobs, name);

    if (copy)
        file_cache_adopt(draft->blobs->cache, copy, draft->path, draft->fd);
}

int draft_commit(struct draft *draft, const char *name, struct error *error)
{
    struct depot *depot = draft->blobs->depot;
    int elsewhere = is_elsewhere(draft->blobs, true, error);

    assert(is_blob_name(name));
    if (elsewhere == 0)
        return commit_here(draft, name, error);
    if (elsewhere < 0 || depot->put(depot, name, draft->fd, error) != DEPOT_DONE)
        return -1;
    keep_copy(draft, name);
    return 0;
}

void draft_free(struct draft *draft)
{
    int number = errno;

    if (!draft)
        return;
    if (draft->path)
        unlink(draft->path);
    close_pointer(&draft->fd);
    free(draft->path);
    free(draft);
    errno = number;
}

static int open_own(const struct blobs *blobs, const char *name)
{
    if (blobs->fd >= 0 && is_blob_name(name))
        return openat(blobs->fd, name, O_RDONLY | O_CLOEXEC);
    errno = ENOENT;
    return -1;
}

static int open_copy(const struct blobs *blobs, const char *name)
{
    const char *copy = is_blob_name(name) ? cached_name(blobs, name) : NULL;

    return copy ? file_cache_find(blobs->cache, copy) : -1;
}

int blob_open_nearby(struct blobs *blobs, const char *name)
{
    int fd = open_own(blobs, name);

    return fd < 0 ? open_copy(blobs, name) : fd;
}

static int open_here(const struct blobs *blobs, const char *name, struct error *error)
{
    int fd = open_own(blobs, name);

    if (fd < 0 && errno == ENOENT && blobs->pinned && is_blob_name(name)) {
        AUTO_FREE char *removed = name_when_removed(name);

        fd = openat(blobs->fd, removed, O_RDONLY | O_CLOEXEC);
    }
    return fd < 0 ? error_errno(error, "cannot read %s/%s", blobs->path, name) : fd;
}

static int check_found(enum depot_result result, const char *name, struct error *error)
{
    if (result == DEPOT_LACKS_IT)
        error_set(error, "the blob %s is missing", name);
    errno = result == DEPOT_LACKS_IT ? ENOENT : EHOSTUNREACH;
    return result == DEPOT_DONE ? 0 : -1;
}

/* A damaged artifact must not stay in the cache once it has been mended. */
static int verify(const struct draft *draft, const char *name, struct error *error)
{
    const char *expected = cached_name(draft->blobs, name);
    AUTO_BUF digest = {0};

    if (!expected || (file_digest(&digest, draft->fd) >= 0 && streq(digest.ptr, expected)))
        return 0;
    error_set(error, "the content of %s no longer has that digest", name);
    errno = EBADMSG;
    return -1;
}

static int fetch(struct blobs *blobs, const char *name, struct extent extent, struct error *error)
{
    CLEANUP(draft_free_pointer) struct draft *draft = draft_begin(blobs, error);

    if (!draft ||
        check_found(blobs->depot->get(blobs->depot, name, extent, draft->fd, error), name, error) <
            0 ||
        verify(draft, name, error) < 0)
        return -1;
    keep_copy(draft, name);

    int fd = draft->fd;
    draft->fd = -1;
    return fd;
}

int blob_open_extent(struct blobs *blobs, const char *name, struct extent *extent,
                     struct error *error)
{
    int elsewhere = is_elsewhere(blobs, false, error);

    if (elsewhere <= 0 || cached_name(blobs, name))
        *extent = (struct extent){0, WHOLE_BLOB};
    if (elsewhere <= 0)
        return elsewhere < 0 ? -1 : open_here(blobs, name, error);
    extent->length = MIN(extent->length, MAX_EXTENT_BYTES);

    AUTO_FD copy = open_copy(blobs, name);
    if (copy < 0)
        return fetch(blobs, name, *extent, error);
    if (check_found(blobs->depot->find(blobs->depot, name, error), name, error) < 0)
        return -1;

    int fd = copy;
    copy = -1;
    return fd;
}

int blob_open(struct blobs *blobs, const char *name, struct error *error)
{
    return blob_open_extent(blobs, name, &(struct extent){0, WHOLE_BLOB}, error);
}

int blob_exists(struct blobs *blobs, const char *name, struct error *error)
{
    int elsewhere = is_elsewhere(blobs, false, error);
    AUTO_FD fd = elsewhere == 0 ? open_here(blobs, name, error) : -1;

    if (fd >= 0 || (elsewhere > 0 &&
                    check_found(blobs->depot->find(blobs->depot, name, error), name, error) == 0))
        return 1;
    return errno == ENOENT ? 0 : -1;
}

static int remove_here(struct blobs *blobs, const char *name, struct error *error)
{
    int result;

    if (has_reader(blobs)) {
        AUTO_FREE char *removed = name_when_removed(name);
        AUTO_FREE char *parent = make_parent(blobs, removed, error);

        if (!parent)
            return -1;
        result = renameat(blobs->fd, name, blobs->fd, removed);
    } else {
        result = unlinkat(blobs->fd, name, 0);
    }
    if (result < 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s/%s", blobs->path, name);
    return 0;
}

int blobs_remove_own(struct blobs *blobs, struct error *error)
{
    return visit_own(blobs, remove_here, error);
}

int blob_remove(struct blobs *blobs, const char *name, struct error *error)
{
    const char *copy = cached_name(blobs, name);
    int elsewhere = is_elsewhere(blobs, false, error);

    assert(is_blob_name(name));
    if (copy)
        file_cache_drop(blobs->cache, copy);
    if (elsewhere <= 0)
        return elsewhere < 0 ? -1 : remove_here(blobs, name, error);
    return blobs->depot->remove(blobs->depot, name, error) == DEPOT_FAILED ? -1 : 0;
}
