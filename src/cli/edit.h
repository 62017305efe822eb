/* What create, update, delete and wait share: their flags, earlier runs, and the outcome. */
#pragma once

#include "cli/session.h"

struct edit {
    struct session *session;
    const char *name; /* of the Resource at hand */
    tako_watch watch;
    bool said_stuck;
    json_t *sources, *private_inputs;
    json_t *earlier; /* by name, {"id", "action", "form", "spec"} of changes by earlier runs */
};

#define AUTO_EDIT CLEANUP(edit_free) struct edit

/* Reads the shared flags, connects, and finishes what earlier runs began. */
int edit_begin(struct edit *edit, struct session *session, const char *name);
void edit_free(struct edit *edit);

/* Whether the Resource's latest change is this very one, made by an interrupted run. */
bool edit_is_repeat(const struct edit *edit, const tako_resource *resource,
                    const tako_change *change);
/* A Host takes one change at a time, so another by an interrupted run must end first. */
int edit_await_earlier(struct edit *edit, const tako_resource *resource);

/* Each waits as the flags say, prints the outcome, and returns what a command does. */
int edit_send(struct edit *edit, tako_change *change);
int edit_follow(struct edit *edit, const char *id);
