#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_STEP_BYTES = 16384
};

void close_pointer(const int *fd)
{
    int number = errno;

    if (*fd >= 0)
        close(*fd);
    errno = number;
}

int file_read_fd(struct buf *out, int fd, const char *name, size_t max, struct error *error)
{
    for (size_t total = 0; total <= max;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, READ_STEP_BYTES), READ_STEP_BYTES));

        if (got < 0)
            return error_errno(error, "cannot read %s", name);
        if (got == 0)
            return 0;
        buf_grew(out, (size_t)got);
        total += (size_t)got;
    }
    errno = EFBIG;
    return error_set(error, "%s is larger than the limit of %zu bytes", name, max);
}

int file_read(struct buf *out, const char *path, size_t max, struct error *error)
{
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "cannot read %s", path);
    return file_read_fd(out, fd, path, max, error);
}

int file_write_fd(int fd, struct str content)
{
    for (size_t at = 0; at < content.len;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, content.ptr + at, content.len - at));

        if (wrote < 0)
            return -1;
        at += (size_t)wrote;
    }
    return 0;
}

int folder_sync(const char *path, struct error *error)
{
    AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || fsync(fd) < 0)
        return error_errno(error, "cannot sync %s", path);
    return 0;
}

int file_sync_name(const char *path, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(path);

    return folder_sync(dirname(copy), error);
}

int file_replace(const char *path, struct str content, struct error *error)
{
    AUTO_FREE char *draft = xasprintf("%s.tmp", path);
    AUTO_FD fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (fd >= 0 && file_write_fd(fd, content) == 0 && fsync(fd) == 0 && rename(draft, path) == 0)
        return file_sync_name(path, error);

    int number = errno;
    unlink(draft);
    errno = number;
    return error_errno(error, "cannot write %s", path);
}

/* One that stayed after a failure would be taken for synced by the next caller. */
static int keep_folder(const char *path, struct error *error)
{
    if (file_sync_name(path, error) == 0)
        return 0;

    int number = errno;
    rmdir(path);
    errno = number;
    return -1;
}

int folder_create(const char *path, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(path);
    struct stat status;

    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return 0;
        errno = ENOTDIR;
    } else if (errno == ENOENT && *path) {
        if (folder_create(dirname(copy), error) < 0)
            return -1;
        if (mkdir(path, 0700) == 0 || errno == EEXIST)
            return keep_folder(path, error);
    }
    return error_errno(error, "cannot create the folder %s", path);
}

json_t *folder_list(const char *path, struct error *error)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);

    if (count < 0 && errno != ENOENT) {
        error_errno(error, "cannot read the folder %s", path);
        return NULL;
    }
    json_t *names = json_array();
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (!streq(name, ".") && !streq(name, ".."))
            json_array_append_new(names, json_string_nocheck(name));
        free(entries[i]);
    }
    return names;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind;
    return walk->level > 0 ? remove(path) : 0;
}

int folder_empty(const char *path)
{
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
