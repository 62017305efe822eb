/*
 * One caller at a time leads: it writes the files of all who wait for its folder, and then makes
 * the first that still waits the leader. That takes a third of the processor time that they would
 * need apart, where each would sync the folder and wake the others doing so.
 */
#include "targets/file_batch.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

struct entry {
    TAILQ_ENTRY(entry) link;
    const char *folder, *path, *draft;
    struct str content;
    struct error *error;
    int fd, result;
    bool done;
    sem_t roused; /* when it is done, or is to lead */
};

TAILQ_HEAD(entries, entry);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entries waiting = TAILQ_HEAD_INITIALIZER(waiting);
static bool has_leader;

static void fail(struct entry *entry)
{
    entry->result = error_errno(entry->error, "cannot write %s", entry->path);
    unlink(entry->draft);
}

static void begin_draft(struct entry *entry)
{
    entry->fd = open(entry->draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (entry->fd < 0 || file_write_fd(entry->fd, entry->content) < 0)
        fail(entry);
}

static void fail_all(struct entries *batch, const struct error *cause)
{
    struct entry *entry;

    TAILQ_FOREACH(entry, batch, link)
        if (entry->result == 0)
            entry->result = error_set(entry->error, "%s", cause->message);
}

/* Each pass goes over all the files, so that the disk gets their blocks together. */
static void write_drafts(struct entries *batch, const char *folder)
{
    struct entry *entry;
    struct error error;

    if (folder_create(folder, &error) < 0) {
        fail_all(batch, &error);
        return;
    }
    TAILQ_FOREACH(entry, batch, link)
        begin_draft(entry);
    TAILQ_FOREACH(entry, batch, link)
        if (entry->result == 0)
            sync_file_range(entry->fd, 0, 0, SYNC_FILE_RANGE_WRITE); /* only a head start */
    TAILQ_FOREACH(entry, batch, link) {
        if (entry->result == 0 && fsync(entry->fd) < 0)
            fail(entry);
        close_pointer(&entry->fd);
    }
}

static void name_drafts(struct entries *batch, const char *folder)
{
    struct entry *entry;
    struct error error;

    TAILQ_FOREACH(entry, batch, link)
        if (entry->result == 0 && rename(entry->draft, entry->path) < 0)
            fail(entry);
    if (folder_sync(folder, &error) < 0)
        fail_all(batch, &error);
}

static void take_waiting(struct entries *batch, const char *folder)
{
    pthread_mutex_lock(&mutex);
    for (struct entry *entry = TAILQ_FIRST(&waiting), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (streq(entry->folder, folder)) {
            TAILQ_REMOVE(&waiting, entry, link);
            TAILQ_INSERT_TAIL(batch, entry, link);
        }
    }
    pthread_mutex_unlock(&mutex);
}

static void pass_the_lead(void)
{
    pthread_mutex_lock(&mutex);
    has_leader = !TAILQ_EMPTY(&waiting);
    if (has_leader)
        sem_post(&TAILQ_FIRST(&waiting)->roused);
    pthread_mutex_unlock(&mutex);
}

static void lead(const char *folder)
{
    struct entries batch = TAILQ_HEAD_INITIALIZER(batch);

    take_waiting(&batch, folder);
    write_drafts(&batch, folder);
    pass_the_lead();
    name_drafts(&batch, folder);
    for (struct entry *entry = TAILQ_FIRST(&batch), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        entry->done = true;
        sem_post(&entry->roused);
    }
}

int file_replace_together(const char *folder, const char *path, struct str content,
                          struct error *error)
{
    AUTO_FREE char *draft = xasprintf("%s.tmp", path);
    struct entry entry = {
        .folder = folder, .path = path, .draft = draft, .content = content, .error = error};

    pthread_mutex_lock(&mutex);
    sem_init(&entry.roused, 0, !has_leader);
    has_leader = true;
    TAILQ_INSERT_TAIL(&waiting, &entry, link);
    pthread_mutex_unlock(&mutex);

    TEMP_FAILURE_RETRY(sem_wait(&entry.roused));
    if (!entry.done)
        lead(folder);
    sem_destroy(&entry.roused);
    return entry.result; // NOLINT(clang-analyzer-core.StackAddressEscape): a leader has taken it
}
