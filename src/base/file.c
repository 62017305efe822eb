#include "base/file.h"
#include "base/json.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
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

/* With its time of birth, since an inode's number is soon used again. */
const char *file_identity(const char *path, struct pool *pool)
{
    struct statx status = {0};

    statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status);
    return pool_printf(pool, "%llu %lld.%u", status.stx_ino, status.stx_btime.tv_sec,
                       status.stx_btime.tv_nsec);
}

int file_read_some(struct buf *out, int fd, size_t len)
{
    for (ssize_t got = 1; got > 0 && len > 0; len -= (size_t)got) {
        size_t step = MIN(len, READ_STEP_BYTES);

        got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, step), step));
        if (got < 0)
            return -1;
        buf_grew(out, (size_t)got);
    }
    return 0;
}

int file_read_fd(struct buf *out, int fd, const char *name, size_t max, struct error *error)
{
    size_t before = out->len;

    if (file_read_some(out, fd, MAX(max, max + 1)) < 0)
        return error_errno(error, "cannot read %s", name);
    if (out->len - before <= max)
        return 0;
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
    AUTO_FREE char *folder = folder_of(path);

    return folder_sync(folder, error);
}

/* A draft that was left there is not used again, since it would keep its own mode. */
static int replace(const char *path, struct str content, mode_t mode, struct error *error)
{
    AUTO_FREE char *draft = xasprintf("%s.tmp", path);

    unlink(draft);
    AUTO_FD fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0 && file_write_fd(fd, content) == 0 && fsync(fd) == 0 && rename(draft, path) == 0)
        return file_sync_name(path, error);

    int number = errno;
    unlink(draft);
    errno = number;
    return error_errno(error, "cannot write %s", path);
}

int file_replace(const char *path, struct str content, struct error *error)
{
    return replace(path, content, 0600, error);
}

int file_replace_json(const char *path, const json_t *value, struct error *error)
{
    AUTO_BUF text = {.secret = true};

    json_write_indented(&text, value);
    buf_putc(&text, '\n');
    return file_replace(path, buf_str(&text), error);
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

static int create_with_parents(const char *path, mode_t mode, struct error *error)
{
    struct stat status;

    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return 0;
        errno = ENOTDIR;
    } else if (errno == ENOENT && *path) {
        AUTO_FREE char *parent = folder_of(path);

        if (create_with_parents(parent, mode, error) < 0)
            return -1;
        if (mkdir(path, mode) == 0 || errno == EEXIST)
            return keep_folder(path, error);
    }
    return error_errno(error, "cannot create the folder %s", path);
}

/* One thread at a time, or a second would find a folder that the first has yet to sync. */
static int create(const char *path, mode_t mode, struct error *error)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&mutex);
    int result = create_with_parents(path, mode, error);
    pthread_mutex_unlock(&mutex);
    return result;
}

int folder_create(const char *path, struct error *error)
{
    return create(path, 0700, error);
}

int public_write(const char *path, struct str content, bool executable, struct error *error)
{
    AUTO_FREE char *folder = folder_of(path);

    return create(folder, 0777, error) < 0
               ? -1
               : replace(path, content, executable ? 0777 : 0666, error);
}

int folder_hold(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
        return fd;
    close_pointer(&fd);
    return error_errno(error, "cannot lock %s", path);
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

bool path_exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}

bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_contains(const char *folder, const char *path)
{
    AUTO_FREE char *root = realpath(folder, NULL);
    AUTO_FREE char *real = realpath(path, NULL);
    const char *rest = root && real ? after_prefix(real, root) : NULL;

    return rest && (!*rest || *rest == '/' || streq(root, "/"));
}

char *folder_of(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);

    return xstrdup(dirname(copy));
}

char *path_from(const char *folder, const char *path)
{
    if (*path == '/' || !*folder || streq(folder, "."))
        return xstrdup(path);
    return xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", path);
}
