/*
 * Preloaded into takod, this makes the disk under $FAULTS_DISK misbehave for as long as a file of
 * one of these names is in the folder $FAULTS_CONTROL:
 *
 *   full    every write fails with ENOSPC
 *   broken  every sync fails with EIO
 *   slow    every sync first makes a file held-XXXXXX there, and waits until that is removed
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

/* The function that this file hides: a sanitizer's or libc's. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        next;                                                                                      \
    })

enum {
    HOLD_STEP_MICROSECONDS = 1000
};

static const char *disk, *control;

__attribute__((constructor)) static void start(void)
{
    disk = getenv("FAULTS_DISK");
    control = getenv("FAULTS_CONTROL");
    unsetenv("LD_PRELOAD"); /* drivers keep a healthy disk */
}

static bool is_on_disk(int fd)
{
    char link[PATH_MAX], path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, disk, strlen(disk)) == 0;
}

static bool strikes(const char *fault, int fd)
{
    char path[PATH_MAX];
    int number = errno;

    if (!disk || !control)
        return false;
    snprintf(path, sizeof path, "%s/%s", control, fault);

    bool struck = access(path, F_OK) == 0 && is_on_disk(fd);
    errno = number;
    return struck;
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
    return strikes("broken", fd) ? fail(EIO) : real(fd);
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
    return strikes("full", fd) ? fail(ENOSPC) : NEXT(write)(fd, buf, n);
}

EXPORT ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return strikes("full", fd) ? fail(ENOSPC) : NEXT(pwrite)(fd, buf, n, offset);
}

EXPORT ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return strikes("full", fd) ? fail(ENOSPC) : NEXT(pwrite64)(fd, buf, n, offset);
}
