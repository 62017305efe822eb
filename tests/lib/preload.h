/* For the libraries that tests preload into takod. They share the folder $FAULTS_CONTROL. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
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

/* A number in a file there, which the test sets to N for the Nth event. NULL if there is none. */
static inline _Atomic int64_t *countdown_open(const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", getenv("FAULTS_CONTROL"), name);

    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *left = mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return left;
}

static inline bool countdown_ends(_Atomic int64_t *left)
{
    return left && *left > 0 && --*left == 0;
}

/* power.c: notes in a folder, if that exists, what a power cut would leave of the disk. */

/* All that is under `disk` now counts as synced. */
void image_start(const char *folder, const char *disk);
/* As `sync` on the descriptor, and then what it held before counts as synced. */
int image_sync(int (*sync)(int), int fd);
