/*
 * What a Worker's Attachments, classes and callers need of every Version that it runs. It is
 * checked from both sides: when a Deployment changes, and when one of them does.
 */
#pragma once

#include "forms/edge.h"

enum need {
    NEED_NOTHING,
    NEED_HTTP,
    NEED_SCHEDULED,
    NEED_QUEUE,
    NEED_ACTOR, /* these two come with a class name */
    NEED_WORKFLOW
};

/* A new object as in wire/classes.h, or null if no trial of it has succeeded. */
json_t *version_classes(const struct resource *version);

/* Refuses unless every Version of the active Deployment meets it. Passes if there is none. */
int require_of_worker(struct txn *txn, const char *worker, enum need need, const char *class_name,
                      struct problem *problem);
/* Refuses unless each of `versions`, as in selected_versions(), meets all that is needed of it. */
int require_of_versions(struct txn *txn, const char *worker, const json_t *versions,
                        struct problem *problem);

/* Whether the Worker has an active Deployment that is ready. */
bool worker_is_ready(struct txn *txn, const char *worker);
/* Sets what the Worker, and the Resources that depend on its Deployment, show of it. */
void show_deployment(struct txn *txn, const char *worker, const char *deployment, bool ready);

/*
 * retirement.c: for a `perform`. Stops the Worker's Versions that are not selected: all of them if
 * `uid` is the Worker's, or else that one. If it returns false, the outcome is set.
 */
bool confirm_retirement(const char *worker, const char *uid, struct outcome *outcome);
/* The same for the runs of an owner's duties. */
bool confirm_halt(const char *owner, struct outcome *outcome);
/* The last step of a delete that has had that proof. */
void end_by_releasing_claims(const struct edge_call *call, struct outcome *outcome);
