/*
 * Blobs as files, DATA/blobs/KIND/REST.
 *
 * 1. A draft is written in .drafts, synced, and then renamed, so a name never shows part of a blob.
 * 2. A name can be seen before it is synced. Whoever is told that a blob exists will not send it
 *    again, so that answer waits for a sync while any may be owed.
 * 3. A reader in another process, which a backup is, holds a read lock on the folder. While there
 *    is one, removing a blob only moves it to .removed, where such a reader still finds it.
 */
#include "targets/blob_folder.h"

#include "base/file.h"
#include "base/id.h"
#include "targets/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define DRAFTS ".drafts"
#define REMOVED ".removed"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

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
bool blob_folder_has_reader(const struct blob_folder *own)
{
    struct flock lock = {.l_type = F_WRLCK};

    return fcntl(own->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

/* Appends PART/NAME for each file in that folder. */
static int list_part(json_t *out, const struct blob_folder *own, const char *part,
                     struct error *error)
{
    AUTO_FREE char *path = path_from(own->path, part);
    json_auto_t *names = folder_list(path, error);

    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO_FREE char *name =
            xasprintf("%s/%s", part, json_string_value(json_array_get(names, i)));

        if (*part == '.' || is_blob_name(name))
            json_array_append_new(out, json_string_nocheck(name));
    }
    return names ? 0 : -1;
}

json_t *blob_folder_list(const struct blob_folder *own, struct error *error)
{
    json_auto_t *kinds = folder_list(own->path, error), *names = json_array();

    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const char *kind = json_string_value(json_array_get(kinds, i));

        if (*kind != '.' && list_part(names, own, kind, error) < 0)
            return NULL;
    }
    return kinds ? TAKE(names) : NULL;
}

static int clear(const struct blob_folder *own, const char *part, struct error *error)
{
    json_auto_t *names = json_array();

    if (list_part(names, own, part, error) < 0)
        return -1;
    /* A reader that comes after the listing needs nothing that is in it. */
    if (streq(part, REMOVED) && blob_folder_has_reader(own))
        return 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));

        if (unlinkat(own->fd, name, 0) < 0 && errno != ENOENT)
            return error_errno(error, "cannot remove %s/%s", own->path, name);
    }
    return 0;
}

/* A killed process may have owed a sync of a kind's folder, or of a name in one. */
static int sync_kinds(const struct blob_folder *own, struct error *error)
{
    json_auto_t *kinds = folder_list(own->path, error);

    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const char *kind = json_string_value(json_array_get(kinds, i));
        AUTO_FREE char *path = path_from(own->path, kind);

        if (*kind != '.' && is_folder(path) && folder_sync(path, error) < 0)
            return -1;
    }
    return kinds ? folder_sync(own->path, error) : -1;
}

int blob_folder_open(struct blob_folder *out, const char *data, struct error *error)
{
    *out = (struct blob_folder){xasprintf("%s/" BLOBS_FOLDER, data), .fd = -1};
    if (folder_create(out->path, error) < 0)
        return -1;
    if ((out->fd = open(out->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_errno(error, "cannot open %s", out->path);
    if (clear(out, DRAFTS, error) < 0 || clear(out, REMOVED, error) < 0)
        return -1;
    return sync_kinds(out, error);
}

int blob_folder_pin(struct blob_folder *out, const char *data, struct error *error)
{
    *out = (struct blob_folder){.path = xasprintf("%s/" BLOBS_FOLDER, data)};
    out->fd = open(out->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder that no Host has served from has no blobs, and gets nothing from a reader. */
    if (out->fd < 0 && errno == ENOENT)
        return 0;
    if (out->fd < 0 || fcntl(out->fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) < 0)
        return error_errno(error, "cannot lock %s", out->path);
    out->pinned = true;
    return 0;
}

void blob_folder_close(struct blob_folder *own)
{
    struct error ignored; /* what stays goes at the next start */

    if (own->pinned) {
        fcntl(own->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        clear(own, REMOVED, &ignored);
    }
    close_pointer(&own->fd);
    free(own->path);
}

/* Creates the folder that a name lies in, and returns the name's whole path. */
static char *make_place(const struct blob_folder *own, const char *name, struct error *error)
{
    AUTO_FREE char *path = path_from(own->path, name);
    AUTO_FREE char *parent = folder_of(path);

    return folder_create(parent, error) < 0 ? NULL : TAKE(path);
}

char *blob_folder_draft(const struct blob_folder *own, struct error *error)
{
    AUTO_POOL pool = {0};

    return make_place(own, pool_printf(&pool, DRAFTS "/%s", id_new(&pool, 'd')), error);
}

int blob_folder_commit(struct blob_folder *own, const char *draft, int fd, const char *name,
                       struct error *error)
{
    AUTO_FREE char *path = make_place(own, name, error);

    if (!path)
        return -1;
    if (fdatasync(fd) < 0)
        return error_errno(error, "cannot write %s", path);
    own->unsynced++; /* and after a failure it stays so */
    if (renameat(AT_FDCWD, draft, own->fd, name) < 0)
        return error_errno(error, "cannot write %s", path);
    if (file_sync_name(path, error) < 0)
        return -1;
    own->unsynced--;
    return 0;
}

int blob_folder_find(const struct blob_folder *own, const char *name)
{
    if (own->fd < 0 || !is_blob_name(name)) {
        errno = ENOENT;
        return -1;
    }

    int fd = openat(own->fd, name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT || !own->pinned)
        return fd;

    AUTO_FREE char *removed = name_when_removed(name);
    return openat(own->fd, removed, O_RDONLY | O_CLOEXEC);
}

int blob_folder_has(struct blob_folder *own, const char *name, struct error *error)
{
    AUTO_FREE char *path = path_from(own->path, name);
    AUTO_FD fd = blob_folder_find(own, name);

    if (fd < 0) {
        error_errno(error, "cannot read %s", path);
        return errno == ENOENT ? 0 : -1;
    }
    return own->unsynced && file_sync_name(path, error) < 0 ? -1 : 1;
}

int blob_folder_remove(const struct blob_folder *own, const char *name, struct error *error)
{
    int result;

    if (blob_folder_has_reader(own)) {
        AUTO_FREE char *removed = name_when_removed(name);
        AUTO_FREE char *path = make_place(own, removed, error);

        if (!path)
            return -1;
        result = renameat(own->fd, name, own->fd, removed);
    } else {
        result = unlinkat(own->fd, name, 0);
    }
    if (result < 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s/%s", own->path, name);
    return 0;
}
