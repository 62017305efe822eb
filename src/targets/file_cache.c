/* A file's modification time is that of its last use, so the order outlasts a restart. */
#include "targets/file_cache.h"

#include "base/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4096,
    RECENT_SECONDS = 60
};

struct file_cache {
    char *path;
    int fd;
    int64_t max_bytes;
    pthread_mutex_t mutex;
    int64_t bytes; /* never too low; a trim corrects it */
};

struct copy {
    const char *name;
    int64_t used, bytes;
};

static int64_t room_for(const struct stat *status)
{
    return (status->st_size / BLOCK_BYTES + 1) * BLOCK_BYTES;
}

static int by_use(const void *a, const void *b)
{
    int64_t first = ((const struct copy *)a)->used, second = ((const struct copy *)b)->used;

    return (first > second) - (first < second);
}

static int trim(struct file_cache *cache, int64_t max_bytes, struct error *error)
{
    json_auto_t *names = folder_list(cache->path, error);
    AUTO_FREE struct copy *copies = xcalloc(json_array_size(names) + 1, sizeof *copies);
    size_t count = 0;

    if (!names)
        return -1;
    cache->bytes = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        struct stat status;

        if (fstatat(cache->fd, name, &status, 0) < 0)
            continue;
        copies[count++] =
            (struct copy){name, status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000,
                          room_for(&status)};
        cache->bytes += room_for(&status);
    }
    qsort(copies, count, sizeof *copies, by_use);
    for (size_t i = 0; i < count && cache->bytes > max_bytes; i++)
        if (unlinkat(cache->fd, copies[i].name, 0) == 0)
            cache->bytes -= copies[i].bytes;
    return 0;
}

struct file_cache *file_cache_open(const char *path, int64_t max_bytes, struct error *error)
{
    if (folder_create(path, error) < 0)
        return NULL;

    struct file_cache *cache = xmalloc(sizeof *cache);
    *cache = (struct file_cache){xstrdup(path), open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                 max_bytes, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if ((cache->fd < 0 ? error_errno(error, "cannot open %s", path)
                       : trim(cache, max_bytes, error)) < 0)
        file_cache_close(TAKE(cache));
    return cache;
}

void file_cache_close(struct file_cache *cache)
{
    if (!cache)
        return;
    close_pointer(&cache->fd);
    free(cache->path);
    free(cache);
}

int file_cache_find(struct file_cache *cache, const char *name)
{
    int fd = openat(cache->fd, name, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_mtime < time(NULL) - RECENT_SECONDS)
        futimens(fd, NULL);
    return fd;
}

void file_cache_adopt(struct file_cache *cache, const char *name, const char *path, int fd)
{
    int64_t low_mark = cache->max_bytes / 4 * 3; /* so that trims are rare */
    struct error ignored;
    struct stat status;

    /* Without the sync, a power cut could leave the name with other bytes. */
    if (fstat(fd, &status) < 0 || room_for(&status) > low_mark || fdatasync(fd) < 0)
        return;
    pthread_mutex_lock(&cache->mutex);
    if ((cache->bytes + room_for(&status) <= cache->max_bytes ||
         trim(cache, low_mark - room_for(&status), &ignored) == 0) &&
        renameat(AT_FDCWD, path, cache->fd, name) == 0)
        cache->bytes += room_for(&status);
    pthread_mutex_unlock(&cache->mutex);
}

void file_cache_drop(struct file_cache *cache, const char *name)
{
    unlinkat(cache->fd, name, 0);
}
