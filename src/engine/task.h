/*
 * One request's visit to the store. Every engine function that acts for a caller takes the task,
 * authorizes the caller itself, and returns 0, or -1 with the task's problem set.
 */
#pragma once

#include "engine/access.h"

struct task {
    struct engine *engine;
    struct caller *caller;
    bool in_v1;      /* it reaches the records of that lane, and no others */
    struct txn *txn; /* while `run` runs */
    struct problem problem;
    struct pool pool;
    void (*foresee)(struct task *task); /* may be NULL */
    int (*run)(struct task *task);      /* may be NULL; left out after a problem */
    void (*done)(struct task *task);    /* on the store's thread, if the task ran there */
    int64_t woken_form;
    struct job job;
};

/* Runs it now, on a reader. If the store fails, that becomes the problem. */
void task_read(struct task *task);
/* The same on another thread, and then `done`. */
void task_read_apart(struct task *task, bool is_long);
/* Runs it in the next commit. What `run` concluded counts only if `done` then sees no problem. */
void task_write(struct task *task);
void task_free(struct task *task);

/* Once the write is committed, the Form's lanes look for work, on every node. */
void task_wake(struct task *task, int64_t form);

/* Turns a failure of the store into a problem. */
int check_store(enum store_result result, struct problem *problem);

/* The caller's in a Space of the task's lane; 0 in any other. */
unsigned task_permissions(const struct task *task, const char *space);
/* 403 unless the caller holds `permission` in the Space. */
int task_require(struct task *task, const char *space, enum permission permission);
/* 403 unless the Space exists, and the caller may write in it. */
int task_require_space(struct task *task, const char *space);
int task_require_admin(struct task *task);
/* The same for a Resource, but 404 if there is none (a NULL `space`) or the caller has no grant. */
int task_require_on_resource(struct task *task, const char *space, enum permission permission);
