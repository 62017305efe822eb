/*
 * Starting and ending the processes. One thread starts them all, since that takes a while, and
 * since the kernel kills each when the thread that started it ends.
 */
#include "apps/sandbox/parts.h"
#include "base/file.h"
#include "base/thread.h"
#include "targets/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SET_UP_MILLISECONDS = 30000
};

struct launch {
    struct errand errand;
    struct child *child;
    int config;
    int status;
    struct error *error;
};

static struct {
    bool is_running, is_taken;
    struct waiters turn;
    pthread_t thread;
    struct bell bell;
    struct launch *_Atomic launch;
} launcher;

/* Returns 0 or an errno. The copies are out of the way of the numbers that the child gives them. */
static int spawn(struct child *child, const char *const *arguments, const int *fds)
{
    int copies[CHILD_FD_COUNT], failure = 0;

    for (int i = 0; i < CHILD_FD_COUNT; i++)
        if ((copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, CHILD_FD_COUNT)) < 0)
            failure = errno;
    if (!failure)
        failure =
            process_spawn(&child->wrapper, arguments, (char *[]){NULL}, copies, CHILD_FD_COUNT);
    for (int i = 0; i < CHILD_FD_COUNT; i++)
        close_pointer(&copies[i]);
    return failure;
}

/* A pipe that holds the bytes, and then ends. */
static int pipe_of(struct str bytes)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    file_write_fd(ends[1], bytes);
    close(ends[1]);
    return ends[0];
}

/*
 * bubblewrap ties a sandbox's life to ours only as its last step, so one that was being set up when
 * the Host died would live on. Once set up, it therefore asks for leave to start workerd.
 */
static void give_leave(int fd)
{
    char question;

    if (poll(&(struct pollfd){fd, .events = POLLIN}, 1, SET_UP_MILLISECONDS) == 1 &&
        read(fd, &question, 1) == 1)
        file_write_fd(fd, STR("\n"));
}

static int run(struct child *child, int config, const int *listeners, struct error *error)
{
    AUTO_POOL pool = {0};
    AUTO_FREE char *callback = socket_path(child->number, CALLBACK);
    const char *const *arguments = command_make(&pool, callback, error);
    AUTO_FD filter = pipe_of(system_call_filter());
    int output[2], input[2] = {-1, -1};

    if (!arguments)
        return -1;
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input);

    AUTO_FD ours = input[0];
    if (ours < 0 || filter < 0 || pipe2(output, O_CLOEXEC) < 0) {
        error_errno(error, "cannot make a pipe");
        close_pointer(&input[1]);
        return -1;
    }

    int failure = spawn(child, arguments,
                        (int[]){input[1], output[1], output[1], config, filter,
                                listeners[ENTRANCE_FETCH], listeners[ENTRANCE_EVENT]});
    close(input[1]);
    close(output[1]);
    if (failure) {
        close(output[0]);
        return error_set(error, "cannot run bwrap, of the package bubblewrap: %s",
                         strerrordesc_np(failure));
    }
    give_leave(ours);
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    child->output = output[0];
    return 0;
}

static int start(struct child *child, int config, struct error *error)
{
    int listeners[SOCKET_COUNT];

    if (sockets_open(&child->number, listeners, error) < 0)
        return -1;

    int status = run(child, config, listeners, error);
    for (int i = 0; i < (status < 0 ? SOCKET_COUNT : ENTRANCE_COUNT); i++)
        close(listeners[i]);
    if (status < 0)
        sockets_remove(child->number);
    child->listener = listeners[CALLBACK];
    return status;
}

static void *serve_launches(void *unused)
{
    /* bubblewrap refuses to inherit a capability, such as the Host's to use port 443. */
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    while (bell_wait(&launcher.bell, NEVER)) {
        struct launch *launch = atomic_exchange(&launcher.launch, NULL);

        if (launch) {
            launch->status = start(launch->child, launch->config, launch->error);
            errand_finish(&launch->errand);
        }
    }
    return unused;
}

int child_start(struct child *child, int config, struct error *error)
{
    struct launch launch = {ERRAND_INIT, child, config, .error = error};

    if (!launcher.is_running) {
        launcher.is_running = true;
        launcher.bell = BELL_INIT;
        launcher.thread = thread_start("launcher", serve_launches, NULL);
    }
    while (launcher.is_taken)
        waiters_wait(&launcher.turn, NEVER);
    launcher.is_taken = true;
    launcher.launch = &launch;
    bell_ring(&launcher.bell);
    errand_wait(&launch.errand);
    launcher.is_taken = false;
    waiters_wake_one(&launcher.turn);
    close(config);
    return launch.status;
}

void launcher_stop(void)
{
    if (!launcher.is_running)
        return;
    bell_close(&launcher.bell);
    pthread_join(launcher.thread, NULL);
    launcher.is_running = false;
}

/* If the machine runs out of memory, the kernel should pick it before the Host. */
static void make_expendable(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/oom_score_adj", pid);
    AUTO_FD fd = open(path, O_WRONLY | O_CLOEXEC);

    file_write_fd(fd, STR("1000"));
}

bool child_find(struct child *child)
{
    if (child->pid)
        return true;

    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/children", child->wrapper, child->wrapper);
    AUTO_BUF text = {0};
    struct error error;
    if (file_read(&text, path, 64, &error) < 0 || text.len == 0)
        return false;

    pid_t pid = (pid_t)strtol(text.ptr, NULL, 10);
    if (clock_getcpuclockid(pid, &child->cpu_clock) != 0 || (child->pidfd = pidfd_open(pid, 0)) < 0)
        return false;
    child->pid = pid;
    make_expendable(pid);
    return true;
}

void child_kill(struct child *child)
{
    /* If it can be left to live, bubblewrap reaps workerd, and then ends by itself. */
    if (child_find(child))
        pidfd_send_signal(child->pidfd, SIGKILL, NULL, 0);
    else
        kill(-child->wrapper, SIGKILL);
}

struct reaping {
    struct child *child;
    int status;
};

static void reap(void *argument)
{
    struct reaping *reaping = argument;

    TEMP_FAILURE_RETRY(waitpid(reaping->child->wrapper, &reaping->status, 0));
    sockets_remove(reaping->child->number);
}

void child_reap(struct child *child, struct error *how)
{
    struct reaping reaping = {.child = child};

    offload(reap, &reaping);
    if (child->pid)
        close(child->pidfd);

    /* bubblewrap passes workerd's end on as a shell would. */
    int status =
        WIFEXITED(reaping.status) ? WEXITSTATUS(reaping.status) : 128 + WTERMSIG(reaping.status);
    if (status > 128)
        error_set(how, "the process was ended by signal %d", status - 128);
    else
        error_set(how, "the process exited with status %d", status);
}
