/* Creating, updating and deleting: the one door through which every change enters. */
#pragma once

#include "engine/forms.h"
#include "engine/task.h"

enum {
    CHANGE_HASH_BYTES = 16
};

/* The request is borrowed, and its syntax has been checked. */
struct change {
    enum action action;
    const char *form_url, *space, *name; /* for a create */
    const json_t *offering;
    const char *uid; /* for an update or a delete */
    int64_t expected_generation;
    const json_t *spec, *private_inputs;
    const json_t
        *pins; /* in v1, the UIDs that it refers to, as values: the lane has checked them */

    /* Set by change_prepare(). */
    char replay_key[CHANGE_HASH_BYTES], fingerprint[CHANGE_HASH_BYTES];
    struct str spec_text;
    bool spec_is_valid;

    const struct behaviour *inquirer; /* set by a refusal that only change_inquire() can lift */
    const struct problem *finding;    /* what that found; its code is 0 if all is well */
};

/* Does what needs no transaction, to spare the writer. `key` is scoped to `api` and the caller. */
void change_prepare(struct task *task, struct change *change, const char *api, struct str key);

/* Before its batch: see store/records.h. */
void change_foresee(struct task *task, const struct change *change);

/* In a write: accepts a prepared change, or finds that it already was. */
int change_submit(struct task *task, struct change *change, struct operation *out);

/* In a read: the same checks, with no key and no effect. */
int change_preview(struct task *task, struct change *change);

/* After either has set `inquirer`, in no transaction: asks, and readies the task to run again. */
void change_inquire(struct task *task, struct change *change);
