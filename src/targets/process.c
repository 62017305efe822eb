#include "targets/process.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "targets/process_mark.h"
#include "targets/script_fault.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* What process_exchange() waits for, after the three pipes. */
enum {
    PIPE_COUNT = 3,
    WATCH_EXIT = PIPE_COUNT,
    WATCH_CANCEL,
    WATCH_COUNT
};

enum {
    READ_BYTES = 16384
};

static void close_pipe(int *fd)
{
    close_pointer(fd);
    *fd = -1;
}

static void close_pipes(int *fds)
{
    for (int i = 0; i < PIPE_COUNT; i++)
        close_pipe(&fds[i]);
}

static int open_pipes(int *ours, int *theirs)
{
    for (int i = 0; i < PIPE_COUNT; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return errno;
        ours[i] = ends[i == STDIN_FILENO];
        theirs[i] = ends[i != STDIN_FILENO];
        fcntl(ours[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

/* Ours, with `variable` as the only mark. It borrows the strings. */
static char **environment_with(char *variable)
{
    size_t count = 0;

    while (environ[count])
        count++;
    char **copy = xcalloc(count + 2, sizeof *copy), **next = copy;
    *next++ = variable;
    for (size_t i = 0; i < count; i++)
        if (!after_prefix(environ[i], MARK_VARIABLE "="))
            *next++ = environ[i];
    return copy;
}

int process_spawn(pid_t *pid, const char *const *argv, char *const *environment, const int *fds,
                  int count)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    int failure = 0;

    sigemptyset(&none);
    /* sigfillset() leaves out glibc's own two signals, which the child would then ignore. */
    memset(&all, 0xff, sizeof all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < count && !failure; i++)
        failure = posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, count);
    if (!failure)
        failure = posix_spawnp(pid, argv[0], &actions, &attributes, (char **)argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static const char *explain_failure(const char *program, int failure)
{
    const char *fault = failure == ENOENT || failure == ENOEXEC ? script_fault(program) : NULL;

    if (!fault && failure == ENOENT && script_exists(program))
        return "its #! line names a missing program";
    return fault ?: strerrordesc_np(failure);
}

int process_start(struct process *process, const char *const *argv, uint64_t mark,
                  struct error *error)
{
    AUTO_FREE char *variable = mark_variable(mark);
    AUTO_FREE char **environment = environment_with(variable);
    int theirs[PIPE_COUNT] = {-1, -1, -1};

    *process = (struct process){.pidfd = -1, .pipes = {-1, -1, -1}};
    int failure = open_pipes(process->pipes, theirs);
    if (!failure)
        failure = process_spawn(&process->pid, argv, environment, theirs, PIPE_COUNT);
    if (!failure)
        mark_process(process->pid, mark);
    close_pipes(theirs);

    if (failure) {
        close_pipes(process->pipes);
    } else if ((process->pidfd = pidfd_open(process->pid, 0)) < 0) {
        failure = errno;
        process_kill(process);
        process_release(process);
    }
    return failure ? error_set(error, "%s", explain_failure(argv[0], failure)) : 0;
}

/* A process may close its stdin unread; its answer is what counts. */
static void feed(struct process *process, struct str *input)
{
    ssize_t wrote = write(process->pipes[STDIN_FILENO], input->ptr, input->len);

    if (wrote > 0)
        *input = (struct str){input->ptr + wrote, input->len - (size_t)wrote};
    if (input->len == 0 || (wrote < 0 && errno != EAGAIN && errno != EINTR))
        close_pipe(&process->pipes[STDIN_FILENO]);
}

/* Reads once from stdout or stderr, and returns how much. */
static ssize_t collect(struct process *process, int stream, struct exchange *exchange)
{
    char bytes[READ_BYTES];
    ssize_t got = TEMP_FAILURE_RETRY(read(process->pipes[stream], bytes, sizeof bytes));

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            close_pipe(&process->pipes[stream]);
        return 0;
    }
    if (stream == STDOUT_FILENO)
        buf_add(exchange->output, bytes, (size_t)got);
    else
        exchange->on_stderr((struct str){bytes, (size_t)got}, exchange->context);
    explicit_bzero(bytes, (size_t)got);
    return got;
}

/* Takes what the pipe holds now. Waiting for its end would be waiting for every child. */
static void drain(struct process *process, int stream, struct exchange *exchange)
{
    int held = 0;

    if (process->pipes[stream] >= 0)
        ioctl(process->pipes[stream], FIONREAD, &held);
    for (ssize_t got = 1; held > 0 && got > 0; held -= (int)got)
        got = collect(process, stream, exchange);
}

static enum process_end learn_end(const struct process *process, struct exchange *exchange)
{
    siginfo_t info;

    if (waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOWAIT) < 0) {
        exchange->status = errno;
        return PROCESS_LOST;
    }
    exchange->status = info.si_status;
    return info.si_code == CLD_EXITED ? PROCESS_EXITED : PROCESS_KILLED;
}

enum process_end process_exchange(struct process *process, struct exchange *exchange)
{
    for (;;) {
        struct pollfd watched[WATCH_COUNT] = {
            [STDIN_FILENO] = {process->pipes[STDIN_FILENO], POLLOUT, 0},
            [STDOUT_FILENO] = {process->pipes[STDOUT_FILENO], POLLIN, 0},
            [STDERR_FILENO] = {process->pipes[STDERR_FILENO], POLLIN, 0},
            [WATCH_EXIT] = {process->pidfd, POLLIN, 0},
            [WATCH_CANCEL] = {exchange->cancel_fd, POLLIN, 0},
        };
        int64_t left = exchange->deadline - clock_steady();
        int timeout = left > INT_MAX ? INT_MAX : (int)left;

        if (poll(watched, WATCH_COUNT, left > 0 ? timeout : 0) < 0 && errno != EINTR) {
            exchange->status = errno;
            return PROCESS_LOST;
        }
        if (watched[STDIN_FILENO].revents)
            feed(process, &exchange->input);
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
            if (watched[WATCH_EXIT].revents)
                drain(process, stream, exchange);
            else if (watched[stream].revents)
                collect(process, stream, exchange);
        }
        if (exchange->output->len > exchange->max_output)
            return PROCESS_OVERFLOWED;
        if (watched[WATCH_EXIT].revents)
            return learn_end(process, exchange);
        if (watched[WATCH_CANCEL].revents)
            return PROCESS_CANCELLED;
        if (left <= 0)
            return PROCESS_TIMED_OUT;
    }
}

void process_kill(const struct process *process)
{
    kill(-process->pid, SIGKILL);
}

static void *reap(void *boxed)
{
    AUTO_FREE pid_t *pid = boxed;

    TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
    return NULL;
}

void process_release(struct process *process)
{
    close_pipes(process->pipes);
    close_pointer(&process->pidfd);
    if (waitpid(process->pid, NULL, WNOHANG) != 0)
        return;

    /* One that cannot be killed must not hold up its caller. */
    pid_t *pid = memcpy(xmalloc(sizeof *pid), &process->pid, sizeof *pid);
    pthread_detach(thread_start("reaper", reap, pid));
}
