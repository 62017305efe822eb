/* What the parts of libtako share. */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "wire/api.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <tako/tako.h>

DEFINE_CLEANUP(tako_response, tako_response_free)
DEFINE_CLEANUP(tako_operation, tako_operation_free)
DEFINE_CLEANUP(tako_resource, tako_resource_free)

#define AUTO_RESOURCE CLEANUP(tako_resource_free_pointer) tako_resource *
#define AUTO_OPERATION CLEANUP(tako_operation_free_pointer) tako_operation *

/* Whether there is one, and it has an unfinished Operation. */
static inline bool resource_is_busy(const tako_resource *resource)
{
    return resource &&
           (resource->phase == TAKO_PHASE_PENDING || resource->phase == TAKO_PHASE_DELETING);
}

/* Rings once, at `due` by clock_steady(), or as soon as the client is cancelled. */
struct timer {
    int64_t due;
    void (*ring)(struct timer *timer);
};

struct tako_client {
    char *origin, *authorization, *ca_file;
    unsigned max_in_flight;
    int64_t timeout_ms, retry_ms;
    atomic_bool cancelled;
    bool reached; /* the Host has answered once, so a refused connection is worth a retry */
    tako_discovery discovery;
    json_t *caller; /* tako_whoami()'s answer, once there is one */
    struct journal *journal;

    CURLM *multi;
    CURL **spare; /* handles that are set up and unused */
    unsigned spare_count, in_flight;
    TAILQ_HEAD(, exchange) queued, flying;
    STAILQ_HEAD(, job) unrecorded; /* changes that wait for their turn in the journal */
    int64_t batch_ms;              /* the least time from one batch of them to the next, or 0 */
    struct timer batch_gap;        /* `ring` is set while that time runs */
    struct timer **timers;         /* a heap */
    size_t timer_count;

    /* For a program that calls loop_turn() itself: takes over every wait. No callback may wait. */
    void (*wait)(const bool *done);
    /* By clock_steady(), or 0: when to give up work that starts now. Each waiter has its own. */
    int64_t give_up;
};

/* Fills `error`, which may be NULL, and returns `code`. */
int fail(tako_error *error, tako_code code, const char *format, ...) PRINTF(3, 4);
/* The same with a copy of `cause`. */
int fail_with(tako_error *error, const tako_error *cause);
/* Refuses a struct that does not start with TAKO_INIT, and a text that breaks NAME_RULE. */
int check_version(unsigned version, tako_error *error);
int check_name(const char *what, const char *text, tako_error *error);

/* https://host[:port] for any https URL, so that equal origins are equal strings; else NULL. */
char *origin_of(const char *url);

/* loop.c */
void loop_schedule(tako_client *client, struct timer *timer, int64_t delay);
void loop_until(tako_client *client, const bool *done);
/* Moves all work on, or else sleeps until it can or `fd` has input. True in that last case. */
bool loop_turn(tako_client *client, int fd);

/* http.c. Moves every exchange on without blocking; true if any ended. */
bool exchanges_advance(tako_client *client);
/* Each name and each value, with a NUL after it. */
struct str response_headers(const tako_response *response);

/* change.c. Journals and sends the next batch of changes; true if there was one. */
bool changes_admit(tako_client *client);
