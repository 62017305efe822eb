#include "targets/process_record.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "targets/process_mark.h"

#include <dirent.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 3000,
    PAUSE_US = 5000,
};

/* The record's content. */
struct seed {
    unsigned char bytes[crypto_shorthash_KEYBYTES];
};

/* A copy of the folder gives other marks, so a Host on it leaves the original's calls alone. */
static uint64_t mark_in(const struct stat *folder, const struct seed *seed)
{
    const uint64_t identity[] = {folder->st_dev, folder->st_ino};
    uint64_t hash;

    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)identity, sizeof identity,
                     seed->bytes);
    return mark_of(hash);
}

/*
 * Opens and locks the record once its last call has no process left. That call may still be under
 * way on another thread, if an admin resolved its Operation; killing its processes ends it.
 */
static enum record_result vacate(struct record *record, const struct stat *folder,
                                 struct error *error)
{
    for (int64_t deadline = clock_steady() + PATIENCE_MS;; usleep(PAUSE_US)) {
        AUTO_FD fd = open(record->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        struct stat status;
        struct seed seed;

        if (fd < 0) {
            error_errno(error, "cannot open the record of the call");
            return RECORD_UNWRITABLE;
        }
        bool ours = flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink;
        /* Without a whole seed, nothing was started. */
        if (pread(fd, &seed, sizeof seed, 0) == sizeof seed &&
            mark_end_processes(mark_in(folder, &seed), error) < 0)
            return RECORD_OCCUPIED;
        if (ours) {
            record->fd = fd;
            fd = -1;
            return RECORD_TAKEN;
        }
        if (clock_steady() >= deadline) {
            error_set(error, "its record is still locked");
            return RECORD_OCCUPIED;
        }
    }
}

enum record_result record_take(struct record *record, const char *folder, const char *name,
                               struct error *error)
{
    struct stat status;
    struct seed seed;

    if (stat(folder, &status) < 0 &&
        (folder_create(folder, error) < 0 || stat(folder, &status) < 0)) {
        error_errno(error, "cannot create the folder for the records of calls");
        return RECORD_UNWRITABLE;
    }
    record->path = xasprintf("%s/%s", folder, name);

    enum record_result result = vacate(record, &status, error);
    if (result != RECORD_TAKEN) {
        free(record->path);
        return result;
    }
    randombytes_buf(&seed, sizeof seed);
    record->mark = mark_in(&status, &seed);
    if (file_write_fd(record->fd, (struct str){(const char *)&seed, sizeof seed}) < 0) {
        error_errno(error, "cannot write the record of the call");
        record_release(record, false);
        return RECORD_UNWRITABLE;
    }
    return RECORD_TAKEN;
}

void record_release(struct record *record, bool keep)
{
    if (!keep)
        unlink(record->path);
    close(record->fd);
    free(record->path);
}

void records_sweep(const char *folder)
{
    DIR *records = opendir(folder);

    for (const struct dirent *entry; records && (entry = readdir(records));) {
        struct record record;
        struct error error;

        if (entry->d_name[0] == '.')
            continue;
        if (record_take(&record, folder, entry->d_name, &error) == RECORD_TAKEN)
            record_release(&record, false);
        else
            log_warn("an earlier call's processes may live on", "resource", entry->d_name, "error",
                     error.message);
    }
    if (records)
        closedir(records);
}
