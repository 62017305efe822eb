/* DurableWorkflows' instances, with their steps, documents and unmatched events. */
#pragma once

#include "base/str.h"
#include "store/store.h"
#include "wire/workflow.h"

/* Times are clock_now()'s. */
struct instance {
    const char *workflow; /* its UID */
    struct str id;
    int64_t seq; /* the key of its other rows */
    int64_t created_at;
    enum instance_status status;
    int64_t changed_at;
    bool terminating;   /* its context may commit nothing more, and is yet to be seen stopped */
    int64_t crashes;    /* contexts that have been lost since a step last ended */
    int64_t steps;      /* how many it has */
    struct str latest;  /* the name of the step that it last began */
    const char *reason; /* if it has errored */
    struct str message; /* of that, or of its last crash */
};

/* The store keeps the numbers of these two. */
enum step_kind {
    STEP_DO,
    STEP_SLEEP,
    STEP_WAIT,
    STEP_KIND_COUNT
};

enum step_state {
    STEP_PENDING,
    STEP_SUCCEEDED,
    STEP_FAILED,
};

struct workflow_step {
    int64_t instance;
    struct str name;

    /* Fixed at its first use. */
    int64_t number; /* from 1 */
    enum step_kind kind;
    int64_t began_at;
    int64_t max_attempts, first_delay, max_delay; /* the last two in seconds */
    bool exponential;
    struct str type; /* of the event that it waits for */

    enum step_state state;
    int64_t attempts; /* that have ended */
    int64_t due;      /* its next attempt, the end of its sleep, or its timeout */
    int64_t ended_at;
    struct str message; /* of its last failure */
};

struct workflow_event {
    int64_t instance, number;
    struct str type;
    int64_t accepted_at;
    int64_t size; /* as it counts toward the limit */
    struct str payload;
};

/* A document's slot is one of these, or the number of the step whose result it is. */
enum {
    SLOT_PARAMS = -1,
    SLOT_OUTPUT = 0
};

/* A Workflow is open from its create to the start of its delete. */
void store_open_workflow(struct txn *txn, const char *uid);
void store_close_workflow(struct txn *txn, const char *uid);
bool store_workflow_is_open(struct txn *txn, const char *uid);
/* A NULL `uid` is every Workflow. It reads a row for each status, and no instance. */
void store_count_instances(struct txn *txn, const char *uid, int64_t counts[INSTANCE_STATUS_COUNT]);

/* By its workflow and id. */
bool store_get_instance(struct txn *txn, struct instance *instance);
/* Sets its `seq`. */
void store_add_instance(struct txn *txn, struct instance *instance);
/* `was` is the status that its row has. */
void store_update_instance(struct txn *txn, const struct instance *instance,
                           enum instance_status was);
/* Up to `limit` whose ids are past `after`, of that status unless it is -1. Returns how many. */
size_t store_list_instances(struct txn *txn, const char *uid, int status, struct str after,
                            size_t limit, struct instance *out);
/* Removes about `*budget` of its rows, and lowers that. Returns whether the instance is gone. */
bool store_purge_instance(struct txn *txn, const struct instance *instance, int64_t *budget);

/* By its instance and name. */
bool store_get_step(struct txn *txn, struct workflow_step *step);
void store_put_step(struct txn *txn, const struct workflow_step *step);
/* In the order of their first use. */
void store_list_steps(struct txn *txn, int64_t instance,
                      void (*visit)(const struct workflow_step *step, void *), void *context);

/* An absent document has a NULL `ptr`. */
struct str store_get_document(struct txn *txn, int64_t instance, int64_t slot);
void store_add_document(struct txn *txn, int64_t instance, int64_t slot, struct str content);

/* Puts it after the others, unless that would pass the limits. */
bool store_queue_event(struct txn *txn, const struct workflow_event *event);
/* Removes and reads the oldest of its instance and type, if that was accepted by `deadline`. */
bool store_take_event(struct txn *txn, struct workflow_event *event, int64_t deadline);
/* The oldest first, without payloads. */
void store_list_events(struct txn *txn, int64_t instance,
                       void (*visit)(const struct workflow_event *event, void *), void *context);
void store_drop_events(struct txn *txn, int64_t instance);
