/* What the files of this folder share. For fibers, unless it says otherwise. */
#pragma once

#include "apps/modules/modules.h"
#include "apps/sandbox.h"

#include <stdatomic.h>

#define SANDBOX_UNAVAILABLE "sandbox_unavailable"

/* Where a sandbox sees them. */
#define CONFIG_PATH "/config.capnp"
#define CALLBACK_PATH "/host"

/* The sockets of one process: its entrances, then the one on which it calls the Host. */
enum {
    CALLBACK = ENTRANCE_COUNT,
    SOCKET_COUNT
};

/* bubblewrap, and the workerd within it. */
struct child {
    pid_t wrapper; /* 0 until it runs */
    pid_t pid;     /* 0 until child_find() has found it */
    int pidfd;
    clockid_t cpu_clock;
    uint64_t number; /* names its sockets */
    int output;      /* its stdout and stderr */
    int listener;    /* for CALLBACK */
};

enum sandbox_state {
    STARTING,
    RUNNING,
    ENDING,
    GONE
};

struct spare {
    struct stream *stream;
    int64_t since;
};

/* Connections between two requests, the newest last. */
struct spares {
    struct spare *items;
    size_t count, size;
};

struct watchdog {
    int64_t cpu;          /* the process's CPU time at the last look */
    int64_t cpu_at_proof; /* and when it was last seen to serve */
    bool served;          /* since the last look */
    int64_t used_at;      /* the sandbox's, at the last look */
    struct stream *ping;  /* while one is unanswered */
};

struct sandbox {
    struct version *version;
    enum role role;
    bool is_trial;
    bool has_place; /* among workers.maxProcesses */
    enum sandbox_state state;
    struct fault fault; /* why it never ran, or why it ended */
    struct child child;
    struct service *callbacks;
    struct spares spares[ENTRANCE_COUNT];
    struct watchdog watchdog;
    struct output *output;

    struct fiber *supervisor;
    bool dozing;            /* the supervisor needs a wake to watch again */
    struct waiters changed; /* `state` has */
    LIST_HEAD(, invocation) invocations;
    atomic_int invocation_count;
    atomic_bool working; /* on what waitUntil was given */
    int64_t used_at;
    int references;
    LIST_ENTRY(sandbox) link;
};

/* A Version's. It lies in the Version's pool. */
struct sandboxes {
    struct sandbox *shared[ROLE_COUNT]; /* the one that takes new invocations */
    int64_t retire_at;
    unsigned failures; /* in a row */
    int64_t retry_at;
};

/* config.c: blocks. Returns a descriptor of memory that holds workerd's configuration, or -1. */
int config_write(const struct version *version, bool with_env, struct fault *fault);

/* sockets.c. They are files of the data folder, which only the Host's user can reach. */

/* Blocks, for one thread at a time. Sets `number`, and each of `listeners` or none. */
int sockets_open(uint64_t *number, int listeners[SOCKET_COUNT], struct error *error);
void sockets_remove(uint64_t number);
/* For the caller to free. */
char *socket_path(uint64_t number, int which);
/* Returns NULL with errno set. */
struct stream *socket_connect(uint64_t number, enum entrance entrance);

/* child.c */

/* Closes `config`. */
int child_start(struct child *child, int config, struct error *error);
/* Whether workerd's own process is known by now. */
bool child_find(struct child *child);
void child_kill(struct child *child);
/* Waits for its end, and says how that came. */
void child_reap(struct child *child, struct error *how);
/* After the last child has gone. */
void launcher_stop(void);

/* command.c: for any thread. Returns bubblewrap's arguments, which lie in the pool, or NULL. */

enum child_fd {
    CONFIG_FD = 3,
    FILTER_FD,
    ENTRANCE_FD,
    CHILD_FD_COUNT = ENTRANCE_FD + ENTRANCE_COUNT
};

extern const char *const entrance_names[ENTRANCE_COUNT];

const char *const *command_make(struct pool *pool, const char *callback, struct error *error);

/* filter.c: for any thread. The program for bubblewrap's --seccomp. */
struct str system_call_filter(void);

/* output.c: a fiber that reads what the process prints, and wakes the supervisor if it matters. */

void output_start(struct sandbox *sandbox);
/* Takes in all that has been printed so far. */
void output_catch_up(struct sandbox *sandbox);
bool output_says_ready(const struct sandbox *sandbox);
bool output_has_ended(const struct sandbox *sandbox);
/* Waits for its end, which is the process's. Sets `fault` if the start failed and that says why. */
void output_finish(struct sandbox *sandbox);

/* watchdog.c */

/* Ends a process that is past a limit. Returns whether it has run since the last look. */
bool watchdog_look(struct sandbox *sandbox);

/* registry.c: all of the node's sandboxes */

struct sandboxes *sandboxes_of(struct version *version);
void registry_add(struct sandbox *sandbox);
void registry_remove(struct sandbox *sandbox);
/* Waits until one more process is allowed, ending an idle one if need be. False if it has ended. */
bool registry_take_place(struct sandbox *sandbox);
void registry_leave_place(struct sandbox *sandbox);
bool sandbox_is_idle(struct sandbox *sandbox);

/* supervisor.c */

/* Starts one. Release it afterwards. */
struct sandbox *sandbox_new(struct version *version, enum role role, bool is_trial);
void sandbox_release(struct sandbox *sandbox);
/* Does not wait. The reason is as for sandbox_kill(). */
void sandbox_end(struct sandbox *sandbox, const char *reason);
/* The same, and cancels its invocations. The reason is given only if it has work. */
void sandbox_cancel(struct sandbox *sandbox, const char *reason);
/* Some work has begun or ended. */
void sandbox_note_use(struct sandbox *sandbox);

/* invocation.c */

/* invocation_begin(), on a sandbox whose reference it takes over. */
int invocation_enter(struct invocation *out, struct sandbox *sandbox, enum entrance entrance,
                     struct fault *fault);
/* Closes those that were last used before that time. Returns whether any is left. */
bool spares_trim(struct sandbox *sandbox, int64_t before);

/* workerd closes a connection after 5 s of rest, and a request must not cross that. */
enum {
    SPARE_MILLISECONDS = 2000
};
