/*
 * Checkpoints, which copy the write-ahead log into the database so that the log can start again.
 *
 * 1. A thread copies most of a long log in rounds, while the writer goes on. The log can start
 *    again only when all is copied, so the writer stops to copy the last part itself.
 * 2. A round starts only while some of the log is uncopied. So the log never starts again just as
 *    a round does, a race in which most versions of SQLite corrupt the database.
 * 3. A failure loses nothing: the pages stay in the log, for the next attempt.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "store/sqlite/sqlite.h"

#include <semaphore.h>
#include <sys/param.h>

enum {
    /* A long log lets a checkpoint write a busy page once; a prompt one keeps recovery short. */
    LONG_PAGES = 64000,
    OLD_MILLISECONDS = 2000,
    /* A sync that lengthens the file is slow, so small commits should soon reuse its start. */
    MANY_COMMITS = 1000,
    LAST_PAGES = 600,
    MOST_ROUNDS = 6,
    LOOK_MILLISECONDS = 10,
    /* Of the log's index: see sqlite.org/walformat.html. */
    REGION_BYTES = 32768,
    BACKFILL_WORD = 24,
};

struct checkpoints {
    struct txn *writer, *copier;
    pthread_t thread;
    struct bell start;
    sem_t ended;
    int log_pages, commits;
    int due_page;     /* the next checkpoint is at this many pages, */
    int64_t due_time; /* or at this clock_steady() time */
    int rounds;       /* of this checkpoint; if any, the last has not been seen to end */
    int copied;       /* no more pages of the log than this; the thread's during a round */
};

/*
 * SQLite counts pages as copied before they are synced, unless they end the log. The kernel drops
 * what it failed to write, so after a failure they must all be copied again.
 */
static void sync_copies(sqlite3 *db)
{
    sqlite3_file *file = NULL;
    volatile void *index = NULL;

    sqlite3_file_control(db, NULL, SQLITE_FCNTL_FILE_POINTER, &file);
    if (file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) != SQLITE_OK &&
        file->pMethods->xShmMap(file, 0, REGION_BYTES, false, &index) == SQLITE_OK && index)
        ((volatile uint32_t *)index)[BACKFILL_WORD] = 0;
}

/* Returns whether the log will start again. */
static bool copy_log(struct checkpoints *all, struct sqlite *sqlite, int mode)
{
    int copied = 0;

    sqlite->checkpointing = true;
    int code = sqlite3_wal_checkpoint_v2(sqlite->db, NULL, mode, NULL, &copied);
    sqlite->checkpointing = false;
    if (code == SQLITE_OK && mode == SQLITE_CHECKPOINT_RESTART)
        return true;
    all->copied = MAX(all->copied, copied);
    sync_copies(sqlite->db);
    return false;
}

static void *copy_rounds(void *argument)
{
    struct checkpoints *all = argument;

    while (bell_wait(&all->start, NEVER)) {
        copy_log(all, sqlite_of(all->copier), SQLITE_CHECKPOINT_PASSIVE);
        sem_post(&all->ended);
    }
    return NULL;
}

static int note_commit(void *context, sqlite3 *db, const char *name, int pages)
{
    struct checkpoints *all = context;

    (void)db, (void)name;
    if (all->due_time == NEVER)
        all->due_time = clock_steady() + OLD_MILLISECONDS;
    if (++all->commits == MANY_COMMITS)
        all->due_time = clock_steady();
    all->log_pages = pages;
    return SQLITE_OK;
}

static int64_t finish(struct checkpoints *all)
{
    bool whole = copy_log(all, sqlite_of(all->writer), SQLITE_CHECKPOINT_RESTART);

    if (whole)
        all->log_pages = all->copied = 0;
    all->rounds = all->commits = 0;
    all->due_page = all->log_pages + LONG_PAGES;
    return all->due_time = whole ? NEVER : clock_steady() + OLD_MILLISECONDS;
}

int64_t checkpoints_advance(struct checkpoints *all)
{
    /* The disk cannot keep up, so writes must wait for it. */
    bool is_overdue = all->log_pages >= all->due_page + 2 * LONG_PAGES;

    if (all->rounds == 0 && all->log_pages < all->due_page && clock_steady() < all->due_time)
        return all->due_time;
    if (all->rounds > 0 && (is_overdue ? sem_wait(&all->ended) : sem_trywait(&all->ended)) < 0)
        return clock_steady() + LOOK_MILLISECONDS;
    if (is_overdue || all->rounds == MOST_ROUNDS || all->log_pages - all->copied <= LAST_PAGES)
        return finish(all);
    all->rounds++;
    bell_ring(&all->start);
    return clock_steady() + LOOK_MILLISECONDS;
}

struct checkpoints *checkpoints_start(struct txn *writer, struct txn *copier)
{
    struct checkpoints *all = xmalloc(sizeof *all);

    *all = (struct checkpoints){writer, copier, .start = BELL_INIT, .due_page = LONG_PAGES,
                                .due_time = NEVER};
    sem_init(&all->ended, 0, 0);
    sqlite3_wal_hook(sqlite_of(writer)->db, note_commit, all);
    all->thread = thread_start("checkpoints", copy_rounds, all);
    return all;
}

void checkpoints_stop(struct checkpoints *all)
{
    if (!all)
        return;
    bell_close(&all->start);
    pthread_join(all->thread, NULL);
    sem_destroy(&all->ended);
    sql_disconnect(all->copier);
    free(all);
}
