/*
 * The image of what is durable has one file for each inode, named by its number: a file's bytes,
 * or a folder's lines of "INODE TYPE NAME", as of its last sync. Syncing a file does not make its
 * name durable, nor syncing a folder its files' bytes. sweep.py rebuilds the disk from it.
 */
#include "preload.h"

#include <dirent.h>
#include <ftw.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

static int image = -1;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* The descriptor is never closed, so that no later file gets the number. */
static void pin(int folder, const char *path, ino_t *inode)
{
    int fd = openat(folder, path, O_PATH | O_CLOEXEC);
    struct stat status = {0};
    char name[NAME_MAX];

    fstat(fd, &status);
    *inode = status.st_ino;
    snprintf(name, sizeof name, "%lu", *inode);
    if (mknodat(image, name, S_IFREG | 0600, 0) < 0)
        close(fd);
}

static void list(int to, const char *path)
{
    DIR *folder = opendir(path);
    ino_t inode;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
            (entry->d_type != DT_DIR && entry->d_type != DT_REG))
            continue;
        pin(dirfd(folder), entry->d_name, &inode);
        if (inode)
            dprintf(to, "%lu %c %s\n", inode, entry->d_type == DT_DIR ? 'd' : 'f', entry->d_name);
    }
    if (folder)
        closedir(folder);
}

/* Closing a second descriptor would drop SQLite's locks, so its own is used if it can read. */
static void copy(int to, int fd, const char *path)
{
    int from = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(path, O_RDONLY | O_CLOEXEC) : fd;

    for (off_t at = 0; copy_file_range(from, &at, to, NULL, INT_MAX, 0) > 0;)
        ;
    if (from != fd)
        close(from);
}

int image_sync(int (*sync)(int), int fd)
{
    char path[PATH_MAX], name[NAME_MAX];
    struct stat status;
    ino_t inode;

    if (image < 0 || fstat(fd, &status) < 0)
        return sync(fd);
    pthread_mutex_lock(&mutex);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    pin(AT_FDCWD, path, &inode);
    snprintf(name, sizeof name, "%lu", inode);

    int draft = openat(image, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (S_ISDIR(status.st_mode))
        list(draft, path);
    else
        copy(draft, fd, path);
    close(draft);

    int result = sync(fd);
    if (result == 0)
        renameat(image, "draft", image, name);
    pthread_mutex_unlock(&mutex);
    return result;
}

static int is_synced(int fd)
{
    return fd < 0 ? -1 : 0;
}

static int take(const char *path, const struct stat *status, int type)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    (void)status, (void)type;
    image_sync(is_synced, fd);
    close(fd);
    return 0;
}

void image_start(const char *folder, const char *disk)
{
    image = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (image >= 0)
        ftw(disk, take, 8);
}
