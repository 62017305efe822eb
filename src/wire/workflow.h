/* A DurableWorkflow's limits and statuses, which the Host and its clients share. */
#pragma once

#include <stdbool.h>

enum {
    WORKFLOW_MAX_NAME_CHARACTERS = 256, /* of an instance's ID, a step's name, an event's type */
    WORKFLOW_MAX_DOCUMENT_BYTES = 1 << 20,
    WORKFLOW_MAX_PROPERTIES = 1024,
    WORKFLOW_MAX_STEPS = 1024,
    WORKFLOW_MAX_EVENTS = 1024,
    WORKFLOW_MAX_EVENT_BYTES = 1 << 20, /* in all */
    WORKFLOW_MAX_ATTEMPTS = 100,
    WORKFLOW_MAX_DELAY_SECONDS = 43200,
    WORKFLOW_LIFETIME_SECONDS = 31536000,
    WORKFLOW_RETENTION_SECONDS = 2592000,
};

/* The store keeps these numbers. */
enum instance_status {
    INSTANCE_QUEUED,
    INSTANCE_RUNNING,
    INSTANCE_SLEEPING,
    INSTANCE_WAITING,
    INSTANCE_COMPLETE,
    INSTANCE_ERRORED,
    INSTANCE_TERMINATED,
    INSTANCE_STATUS_COUNT
};

extern const char *const instance_status_names[INSTANCE_STATUS_COUNT];

static inline bool instance_status_is_terminal(enum instance_status status)
{
    return status >= INSTANCE_COMPLETE;
}
