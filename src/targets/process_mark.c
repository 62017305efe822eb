/*
 * A process belongs to a call if any of these holds:
 *
 * 1. Its RLIMIT_LOCKS is the mark. Linux has ignored that limit since 2.4.25, yet hands it down
 *    through fork(), exec() and setsid(), and shows it to everyone in /proc.
 * 2. Its environment has the mark. posix_spawn() cannot set a limit, so this covers the children
 *    that are born in the moment before mark_process().
 * 3. It shares a session with a process of (1), or its session's leader is one of (2). A call
 *    starts in a session of its own, and nothing can join a session from outside.
 */
#include "targets/process_mark.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 3000,
    PAUSE_US = 5000,
    MAX_PROC_FILE_BYTES = 16 << 20,
    STAT_SESSION = 3, /* fields of /proc/PID/stat, counted from the state */
    STAT_THREADS = 17,
};

struct sweep {
    char *variable, *limit; /* the mark as `environ` and `limits` show it */
    struct buf file;
    struct buf sessions, sessions_before; /* longs: those seen in this scan, and in the last */
    long survivor;                        /* a process that this scan found alive, or 0 */
    bool blind;                           /* this scan could not read all that it should */
};

uint64_t mark_of(uint64_t random)
{
    /* Far above any limit that someone would choose, and below RLIM_INFINITY. */
    return random >> 2 | UINT64_C(1) << 62;
}

char *mark_variable(uint64_t mark)
{
    return xasprintf(MARK_VARIABLE "=%" PRIu64, mark);
}

void mark_process(pid_t pid, uint64_t mark)
{
    prlimit(pid, RLIMIT_LOCKS, &(struct rlimit){mark, mark}, NULL);
}

/* Gone, or another user's: neither hides a process that we could end. */
static void note_failure(struct sweep *sweep)
{
    sweep->blind |= errno != ENOENT && errno != ESRCH && errno != EACCES && errno != EPERM;
}

static bool read_file(struct sweep *sweep, int process, const char *name)
{
    AUTO_FD fd = openat(process, name, O_RDONLY | O_CLOEXEC);
    struct error error;

    buf_truncate(&sweep->file, 0);
    if (fd >= 0 && file_read_fd(&sweep->file, fd, name, MAX_PROC_FILE_BYTES, &error) == 0)
        return true;
    note_failure(sweep);
    return false;
}

static bool file_holds(struct sweep *sweep, int process, const char *name, const char *text)
{
    return read_file(sweep, process, name) &&
           memmem(sweep->file.ptr, sweep->file.len, text, strlen(text));
}

static long stat_field(const char *fields, int index)
{
    for (; fields && index > 0; index--)
        fields = strchr(fields + 1, ' ');
    return fields ? strtol(fields, NULL, 10) : 0;
}

static bool has_session(const struct buf *sessions, long session)
{
    for (size_t at = 0; at < sessions->len; at += sizeof session)
        if (memcmp(sessions->ptr + at, &session, sizeof session) == 0)
            return true;
    return false;
}

/* `process` is its folder in /proc, which stays bound to it even if its PID is reused. */
static void visit(struct sweep *sweep, int process, long pid)
{
    const char *name_end = read_file(sweep, process, "stat") ? strrchr(sweep->file.ptr, ')') : NULL;

    if (!name_end)
        return;
    const char *fields = name_end + strlen(") ");
    long session = stat_field(fields, STAT_SESSION);
    /* A process whose first thread has ended also shows as a zombie. */
    bool dead = (*fields == 'Z' || *fields == 'X') && stat_field(fields, STAT_THREADS) <= 1;

    bool whole_session = has_session(&sweep->sessions_before, session) ||
                         file_holds(sweep, process, "limits", sweep->limit);
    if (!whole_session && !file_holds(sweep, process, "environ", sweep->variable))
        return;
    if ((whole_session || pid == session) && !has_session(&sweep->sessions, session))
        buf_add(&sweep->sessions, &session, sizeof session);
    if (!dead) {
        pidfd_send_signal(process, SIGKILL, NULL, 0);
        sweep->survivor = pid;
    }
}

/* Returns whether it found nothing left to kill. */
static bool scan(struct sweep *sweep)
{
    DIR *proc = opendir("/proc");

    buf_free(&sweep->sessions_before);
    sweep->sessions_before = sweep->sessions;
    sweep->sessions = (struct buf){0};
    sweep->survivor = 0;
    sweep->blind = !proc;
    if (!proc)
        return false;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        int64_t pid;

        if (!str_to_uint(str_of(entry->d_name), INT32_MAX, &pid))
            continue;
        AUTO_FD process = openat(dirfd(proc), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (process >= 0)
            visit(sweep, process, pid);
        else
            note_failure(sweep);
    }
    closedir(proc);
    return !sweep->survivor && !sweep->blind;
}

static void sweep_free(struct sweep *sweep)
{
    free(sweep->variable);
    free(sweep->limit);
    buf_free(&sweep->file);
    buf_free(&sweep->sessions);
    buf_free(&sweep->sessions_before);
}

int mark_end_processes(uint64_t mark, struct error *error)
{
    CLEANUP(sweep_free)
    struct sweep sweep = {
        .variable = mark_variable(mark),
        .limit = xasprintf(" %" PRIu64 " ", mark),
        .file.secret = true,
    };
    int64_t deadline = clock_steady() + PATIENCE_MS;

    /* One scan can pass a process before it learns of its session, or miss a new child. */
    for (int clean = 0; clean < 2;) {
        clean = scan(&sweep) ? clean + 1 : 0;
        if (clean > 0)
            continue;
        if (clock_steady() >= deadline)
            return sweep.survivor ? error_set(error, "process %ld cannot be killed", sweep.survivor)
                                  : error_set(error, "/proc cannot be read");
        usleep(PAUSE_US);
    }
    return 0;
}
