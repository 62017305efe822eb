/* One ApplyResourceChange: the steps that its create, update or delete is made of. */
#pragma once

#include "provider/wish.h"

struct job {
    struct rpc *rpc;
    struct values prior, next, config;
    struct wish wish;
    tako_resource *current; /* as last read; NULL if there is none */
    tako_error error;
};

void job_free(struct job *job);

/* Reports `error`, and returns -1. */
int job_report(struct job *job, const char *summary);

/* Each of these returns 0, or a tako_code with `error` set, and reports nothing. */

/* Reads `current` again, by any UID. */
int job_refresh(struct job *job, const char *uid);
/* Waits until `current` has no unfinished Operation, whatever the outcome, or is gone. */
int job_settle(struct job *job);
/* Makes the change, waits for it, and then reads `current` unless it was deleted. */
int job_send(struct job *job, tako_change *change);
/* Updates a settled Resource, unless it already is as wished. */
int job_converge(struct job *job, bool rotates);
int job_delete(struct job *job);

/* Whether its create failed, and nothing has made it since. */
static inline bool never_came_to_be(const tako_resource *resource)
{
    return resource->phase == TAKO_PHASE_ERROR && resource->observed_generation == 0;
}

/* A whole create, which leaves its Resource in `current`, and a whole delete. These do report. */
int job_create(struct job *job);
int job_destroy(struct job *job);
