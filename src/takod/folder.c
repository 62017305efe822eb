#include "takod/folder.h"

#include "base/file.h"
#include "base/log.h"
#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A record lock, unlike flock(), is never shared with a driver that is being started. */
static int take_lock(int fd, const char *folder, struct error *error)
{
    struct flock lock = {.l_type = F_WRLCK};

    if (fcntl(fd, F_SETLK, &lock) == 0)
        return 0;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &lock) < 0)
        return error_errno(error, "cannot lock %s/lock", folder);
    return error_set(error, "the folder %s is in use by another takod (process %d)", folder,
                     (int)lock.l_pid);
}

int folder_lock(const char *folder, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/lock", folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(error, "cannot use the folder %s", folder);
    if (take_lock(fd, folder, error) == 0)
        return fd;
    close(fd);
    return -1;
}

static void close_to_others(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    struct stat status;

    if (stat(path, &status) == 0 && (status.st_mode & 077) &&
        chmod(path, status.st_mode & 0700) == 0)
        log_info("closed to other users", "path", path);
}

static bool is_unused(const char *folder)
{
    static const char *const nothing[] = {".", "..", "lock"};
    DIR *entries = opendir(folder);
    bool unused = entries != NULL;

    for (const struct dirent *entry; unused && (entry = readdir(entries));)
        unused = str_index(str_of(entry->d_name), nothing, COUNT(nothing)) >= 0;
    if (entries)
        closedir(entries);
    return unused;
}

void folder_make_private(const char *folder)
{
    static const char *const ours[] = {STORE_FILE,
                                       (STORE_FILE "-wal"),
                                       (STORE_FILE "-shm"),
                                       "admin.token",
                                       "keys",
                                       "tls",
                                       "run",
                                       "greetings",
                                       "blobs",
                                       "home",
                                       "databases",
                                       "actors"};

    if (is_unused(folder))
        close_to_others(folder, ".");
    for (size_t i = 0; i < COUNT(ours); i++)
        close_to_others(folder, ours[i]);
}
