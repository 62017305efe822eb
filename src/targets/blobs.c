/*
 * Where each blob goes and comes from: this node's folder, or a depot and the cache of it.
 *
 * 1. What goes to a depot or comes from one passes through a draft, so memory never holds it.
 * 2. The cache is no proof that a depot has an artifact: another node may have removed it.
 */
#include "targets/blobs.h"

#include "base/file.h"
#include "targets/blob_folder.h"
#include "targets/file_cache.h"
#include "targets/file_digest.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#define CACHE ".cache"

enum {
    MAX_EXTENT_BYTES = 8 << 20 /* that one request to a depot brings */
};

struct blobs {
    struct blob_folder own;
    struct depot *depot;      /* may be NULL */
    struct file_cache *cache; /* likewise */
};

struct draft {
    struct blobs *blobs;
    char *path; /* never used again, so it may be unlinked even after a move */
    int fd;
};

struct blobs *blobs_open(const char *folder, struct error *error)
{
    AUTO_BLOBS blobs = xcalloc(1, sizeof *blobs);

    return blob_folder_open(&blobs->own, folder, error) < 0 ? NULL : TAKE(blobs);
}

struct blobs *blobs_pin(const char *folder, struct error *error)
{
    AUTO_BLOBS blobs = xcalloc(1, sizeof *blobs);

    return blob_folder_pin(&blobs->own, folder, error) < 0 ? NULL : TAKE(blobs);
}

void blobs_close(struct blobs *blobs)
{
    if (!blobs)
        return;
    blob_folder_close(&blobs->own);
    if (blobs->depot)
        blobs->depot->free(blobs->depot);
    file_cache_close(blobs->cache);
    free(blobs);
}

void blobs_use_depot(struct blobs *blobs, struct depot *depot)
{
    blobs->depot = depot;
}

int blobs_use_cache(struct blobs *blobs, int64_t max_bytes, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" CACHE, blobs->own.path);

    blobs->cache = file_cache_open(path, max_bytes, error);
    return blobs->cache ? 0 : -1;
}

bool blobs_are_awaited(const struct blobs *blobs)
{
    return blobs->depot && !blobs->depot->is_elsewhere && blob_folder_has_reader(&blobs->own);
}

static int open_here(const struct blobs *blobs, const char *name, struct error *error)
{
    int fd = blob_folder_find(&blobs->own, name);

    return fd < 0 ? error_errno(error, "cannot read %s/%s", blobs->own.path, name) : fd;
}

int blobs_copy_to_depot(struct blobs *blobs, struct error *error)
{
    json_auto_t *names = blob_folder_list(&blobs->own, error);

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        AUTO_FD fd = open_here(blobs, name, error);

        if (fd < 0 || blobs->depot->put(blobs->depot, name, fd, error) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

int blobs_remove_own(struct blobs *blobs, struct error *error)
{
    json_auto_t *names = blob_folder_list(&blobs->own, error);

    for (size_t i = 0; i < json_array_size(names); i++)
        if (blob_folder_remove(&blobs->own, json_string_value(json_array_get(names, i)), error) < 0)
            return -1;
    return names ? 0 : -1;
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

char *draft_path(struct blobs *blobs, struct error *error)
{
    return blob_folder_draft(&blobs->own, error);
}

struct draft *draft_begin(struct blobs *blobs, struct error *error)
{
    AUTO_FREE char *path = draft_path(blobs, error);

    if (!path)
        return NULL;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_errno(error, "cannot write in %s", blobs->own.path);
        return NULL;
    }
    struct draft *draft = xmalloc(sizeof *draft);
    *draft = (struct draft){blobs, TAKE(path), fd};
    return draft;
}

int draft_write(struct draft *draft, struct str bytes, struct error *error)
{
    if (file_write_fd(draft->fd, bytes) < 0)
        return error_errno(error, "cannot write in %s", draft->blobs->own.path);
    return 0;
}

int draft_descriptor(const struct draft *draft)
{
    return draft->fd;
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
        return blob_folder_commit(&draft->blobs->own, draft->path, draft->fd, name, error);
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
    unlink(draft->path);
    close_pointer(&draft->fd);
    free(draft->path);
    free(draft);
    errno = number;
}

static int open_copy(const struct blobs *blobs, const char *name)
{
    const char *copy = is_blob_name(name) ? cached_name(blobs, name) : NULL;

    return copy ? file_cache_find(blobs->cache, copy) : -1;
}

int blob_open_nearby(struct blobs *blobs, const char *name)
{
    int fd = blob_folder_find(&blobs->own, name);

    return fd < 0 ? open_copy(blobs, name) : fd;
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

    if (elsewhere <= 0)
        return elsewhere < 0 ? -1 : blob_folder_has(&blobs->own, name, error);
    if (check_found(blobs->depot->find(blobs->depot, name, error), name, error) == 0)
        return 1;
    return errno == ENOENT ? 0 : -1;
}

int blob_remove(struct blobs *blobs, const char *name, struct error *error)
{
    const char *copy = cached_name(blobs, name);
    int elsewhere = is_elsewhere(blobs, false, error);

    assert(is_blob_name(name));
    if (copy)
        file_cache_drop(blobs->cache, copy);
    if (elsewhere <= 0)
        return elsewhere < 0 ? -1 : blob_folder_remove(&blobs->own, name, error);
    return blobs->depot->remove(blobs->depot, name, error) == DEPOT_FAILED ? -1 : 0;
}
