/*
 * Blobs as files: DATA/blobs/KIND/REST.
 *
 * 1. A draft is written in .drafts, synced, and then renamed, so a name never shows part of a blob.
 * 2. A reader in another process, which a backup is, holds a read lock on the folder. While there
 *    is one, removing a blob only moves it to .removed, where such a reader still finds it.
 */
#include "targets/blobs.h"

#include "base/file.h"
#include "base/id.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#define DRAFTS ".drafts"
#define REMOVED ".removed"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

struct blobs {
    char *path;
    int fd;
    bool pinned;
};

struct draft {
    struct blobs *blobs;
    char *name; /* NULL once it is committed */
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
    close_pointer(&blobs->fd);
    free(blobs->path);
    free(blobs);
}

/* Creates the folder that a name lies in, and returns its path. */
static char *make_parent(const struct blobs *blobs, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", blobs->path, name);

    return folder_create(dirname(path), error) < 0 ? NULL : TAKE(path);
}

struct draft *draft_begin(struct blobs *blobs, struct error *error)
{
    AUTO_POOL pool = {0};
    AUTO_FREE char *name = xasprintf(DRAFTS "/%s", id_new(&pool, 'd'));
    AUTO_FREE char *parent = make_parent(blobs, name, error);

    if (!parent)
        return NULL;
    int fd = openat(blobs->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_errno(error, "cannot write in %s", blobs->path);
        return NULL;
    }
    struct draft *draft = xmalloc(sizeof *draft);
    *draft = (struct draft){blobs, TAKE(name), fd};
    return draft;
}

int draft_write(struct draft *draft, struct str bytes, struct error *error)
{
    if (file_write_fd(draft->fd, bytes) < 0)
        return error_errno(error, "cannot write in %s", draft->blobs->path);
    return 0;
}

int draft_commit(struct draft *draft, const char *name, struct error *error)
{
    const struct blobs *blobs = draft->blobs;

    assert(is_blob_name(name));
    AUTO_FREE char *parent = make_parent(blobs, name, error);
    if (!parent)
        return -1;
    if (fdatasync(draft->fd) < 0 || renameat(blobs->fd, draft->name, blobs->fd, name) < 0)
        return error_errno(error, "cannot write %s/%s", blobs->path, name);
    free(TAKE(draft->name));
    return folder_sync(parent, error);
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    if (draft->name)
        unlinkat(draft->blobs->fd, draft->name, 0);
    close(draft->fd);
    free(draft->name);
    free(draft);
}

int blob_open_nearby(struct blobs *blobs, const char *name)
{
    if (blobs->fd >= 0 && is_blob_name(name))
        return openat(blobs->fd, name, O_RDONLY | O_CLOEXEC);
    errno = ENOENT;
    return -1;
}

int blob_open(struct blobs *blobs, const char *name, struct error *error)
{
    int fd = blob_open_nearby(blobs, name);

    if (fd < 0 && errno == ENOENT && blobs->pinned && is_blob_name(name)) {
        AUTO_FREE char *removed = name_when_removed(name);

        fd = openat(blobs->fd, removed, O_RDONLY | O_CLOEXEC);
    }
    return fd < 0 ? error_errno(error, "cannot read %s/%s", blobs->path, name) : fd;
}

int blob_remove(struct blobs *blobs, const char *name, struct error *error)
{
    int result;

    assert(is_blob_name(name));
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
