/* One child process, which is given an input and has its output collected. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

struct process {
    pid_t pid;
    int pidfd;
    int pipes[3]; /* our ends of its stdin, stdout and stderr; -1 once closed */
};

struct exchange {
    struct str input;
    struct buf *output;
    size_t max_output;
    void (*on_stderr)(struct str bytes, void *context);
    void *context;
    int64_t deadline; /* by clock_steady() */
    int cancel_fd;    /* cancels once it is readable */
    int status;       /* set for PROCESS_EXITED and PROCESS_KILLED */
};

enum process_end {
    PROCESS_EXITED,
    PROCESS_KILLED, /* by the signal in `status` */
    PROCESS_TIMED_OUT,
    PROCESS_CANCELLED,
    PROCESS_OVERFLOWED,
    PROCESS_LOST, /* it could not be watched; `status` is the errno */
};

/*
 * Runs a program with a session of its own, default signals, and only `fds`, as its 0, 1, 2 and so
 * on; none of them may be below `count`. Returns 0 or an errno.
 */
int process_spawn(pid_t *pid, const char *const *argv, char *const *environment, const int *fds,
                  int count);

/*
 * Starts it so, with a mark (process_mark.h) and the three pipes. After a failure, nothing was
 * given any input. The caller ignores SIGPIPE.
 */
int process_start(struct process *process, const char *const *argv, uint64_t mark,
                  struct error *error);

/* Returns when the process itself has ended, even if a child of it holds the pipes open. */
enum process_end process_exchange(struct process *process, struct exchange *exchange);

/* Sends SIGKILL to its group. */
void process_kill(const struct process *process);
/* Reaps it, now or whenever it ends. Until then its PID, and so its group's, cannot be reused. */
void process_release(struct process *process);
