#include "takod/reaper.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIGNALLED = 128 /* plus its number, as a shell reports it */
};

/* Returns the status to exit with, once the child has ended. */
static int reap_until_end(pid_t child, const sigset_t *signals)
{
    for (;;) {
        int received = sigwaitinfo(signals, NULL), status;

        if (received > 0 && received != SIGCHLD)
            kill(child, received);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == child)
                return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
    }
}

int reaper_start(struct error *error)
{
    sigset_t all, before;

    if (getpid() != 1)
        return 0;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child > 0)
        _exit(reap_until_end(child, &all));
    int result = child < 0 ? error_errno(error, "cannot start a process") : 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
