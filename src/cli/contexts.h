/* Saved logins: {"current": NAME, "contexts": {NAME: {"host", "token"?, "ca"?, "space"?}}}. */
#pragma once

#include "cli/session.h"

/* The folder for what tako remembers between runs, under XDG_STATE_HOME. For the caller to free. */
char *state_folder(const char *name, struct error *error);

/* Without a file, that is no contexts. */
json_t *contexts_load(struct error *error);

/* Has `edit` change the saved contexts while no other process can, and saves them if it gives 0. */
int contexts_edit(struct session *session, int (*edit)(struct session *session, json_t *saved));

/* The context of that name, or NULL with the session's error set. */
json_t *context_named(struct session *session, const json_t *saved, const char *name);

/*
 * The context `name`, or the current one. With `host`, only a context for that very origin will do,
 * so that a saved token never goes to another. NULL if there is none.
 */
json_t *context_choose(const json_t *saved, const char *name, const char *host);
