/*
 * Preloaded into takod, this makes the disk under $FAULTS_DISK misbehave for as long as a file of
 * one of these names is in the folder $FAULTS_CONTROL:
 *
 *   full    every write fails with ENOSPC
 *   broken  every sync fails with EIO
 *   slow    every sync first makes a file held-XXXXXX there, and waits until that is removed
 *
 * Two countdowns run on writes and syncs: at the end of `error` one fails with EIO, and at the end
 * of `power` the process dies before one. $FAULTS_FILE limits them to files of that name.
 */
#include "preload.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

enum {
    HOLD_STEP_MICROSECONDS = 1000
};

static const char *disk, *control, *only_file;
static _Atomic int64_t *until_error, *until_power_cut;

__attribute__((constructor)) static void start(void)
{
    char image[PATH_MAX];

    control = getenv("FAULTS_CONTROL");
    only_file = getenv("FAULTS_FILE");
    until_error = countdown_open("error");
    until_power_cut = countdown_open("power");
    snprintf(image, sizeof image, "%s/image", control);
    image_start(image, getenv("FAULTS_DISK"));
    disk = getenv("FAULTS_DISK");
    unsetenv("LD_PRELOAD"); /* drivers keep a healthy disk */
}

static bool is_on_disk(int fd, const char *name)
{
    char link[PATH_MAX], path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, disk, strlen(disk)) == 0 &&
           (!name || strcmp(basename(path), name) == 0);
}

static bool strikes(const char *fault, int fd)
{
    char path[PATH_MAX];
    int number = errno;

    if (!disk || !control)
        return false;
    snprintf(path, sizeof path, "%s/%s", control, fault);

    bool struck = access(path, F_OK) == 0 && is_on_disk(fd, NULL);
    errno = number;
    return struck;
}

static bool is_the_nth(int fd)
{
    if (!disk || !until_error || !is_on_disk(fd, only_file))
        return false;
    if (countdown_ends(until_power_cut))
        raise(SIGKILL);
    return countdown_ends(until_error);
}

static int fail(int number)
{
    errno = number;
    return -1;
}

static void hold(int fd)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/held-XXXXXX", control);
    close(mkstemp(path));
    while (access(path, F_OK) == 0 && strikes("slow", fd))
        usleep(HOLD_STEP_MICROSECONDS);
    unlink(path);
}

static int sync_with(int (*real)(int), int fd)
{
    if (strikes("slow", fd))
        hold(fd);
    return strikes("broken", fd) || is_the_nth(fd) ? fail(EIO) : image_sync(real, fd);
}

static int check_write(int fd)
{
    return strikes("full", fd) ? fail(ENOSPC) : is_the_nth(fd) ? fail(EIO) : 0;
}

EXPORT int fsync(int fd)
{
    return sync_with(NEXT(fsync), fd);
}

EXPORT int fdatasync(int fildes)
{
    return sync_with(NEXT(fdatasync), fildes);
}

EXPORT ssize_t write(int fd, const void *buf, size_t n)
{
    return check_write(fd) ?: NEXT(write)(fd, buf, n);
}

EXPORT ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return check_write(fd) ?: NEXT(pwrite)(fd, buf, n, offset);
}

EXPORT ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return check_write(fd) ?: NEXT(pwrite64)(fd, buf, n, offset);
}
