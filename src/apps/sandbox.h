/*
 * Versions' code, running in confined workerd processes. Each starts on demand, holds its Version,
 * and stops when it is idle. For fibers, unless it says otherwise.
 */
#pragma once

#include "apps/catalog.h"
#include "net/service.h"

enum role {
    ROLE_HANDLERS, /* one process for fetch, scheduled and queue */
    ROLE_ACTORS,   /* another for the Version's Actors */
    ROLE_WORKFLOW, /* a new one for each invocation, gone by the time that has ended */
    ROLE_COUNT
};

enum entrance {
    ENTRANCE_FETCH, /* takes an absolute URL, for the `fetch` handler */
    ENTRANCE_EVENT, /* takes POST /NAME, for runtime/events/NAME.js */
    ENTRANCE_COUNT
};

/* One request to a Version's code. If the process ends, its stream does. */
struct invocation {
    struct sandbox *sandbox;
    struct stream *stream;
    enum entrance entrance;
    struct fiber *fiber; /* is cancelled if the Version is retired by force */
    int64_t cpu;         /* milliseconds that are known to be its own */
    LIST_ENTRY(invocation) link;
};

/* A failure's cause is in the Worker's log too. */
int invocation_begin(struct invocation *out, struct version *version, enum role role,
                     enum entrance entrance, struct error *error);
/* The same in one particular process. If that fails, the process is gone. */
int invocation_revisit(struct invocation *out, struct sandbox *sandbox, enum entrance entrance);
/* `reusable` says that the stream stands between two messages. */
void invocation_end(struct invocation *invocation, bool reusable);
/* Writes the head of a request for ENTRANCE_EVENT. The caller sends its body. */
void event_request(struct outgoing *out, struct stream *stream, struct str target, size_t length);

/* Of one that has run. No other gets it, and it is not 0. */
uint64_t sandbox_number(const struct sandbox *sandbox);
/* NULL once its process is gone. The pointer is good until the next wait. */
struct sandbox *sandbox_find(uint64_t number);
/* Whether it was stopped for its CPU time, its memory or the like. */
bool sandbox_met_limit(const struct sandbox *sandbox);
/* Returns once the process is gone. The reason goes to the Worker's log; NULL says nothing. */
void sandbox_kill(struct sandbox *sandbox, const char *reason);

/*
 * The Version is no longer selected: its processes stop as soon as their work is done, and by force
 * at the deadline. Does not wait. Selecting it again calls that off.
 */
void version_retire(struct version *version, int64_t deadline);
/* Cancels its work, and returns once its processes are gone. */
void version_halt(struct version *version);
/* For any thread: whether an invocation or a waitUntil of it is running on this node. */
bool version_is_busy(const char *uid);

/*
 * Checks the module graph, and starts the code once without its bindings. Sets `classes` to
 * {"actors": [NAME], "workflows": [NAME]}, the exports that have each ABI. On failure, `code` is
 * for the Operation, and the error names the file and line where it can.
 */
int version_try(struct version *version, json_t **classes, const char **code, struct error *error);

/* Cancels all work, and returns once every process is gone. */
void sandboxes_halt(const char *reason);

void sandboxes_start(void);
void sandboxes_stop(void);
