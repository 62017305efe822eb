/* Changing and naming the saved logins of client/settings.h. */
#pragma once

#include "cli/session.h"

/* Has `edit` change the saved contexts while no other process can, and saves them if it gives 0. */
int contexts_edit(struct session *session, int (*edit)(struct session *session, json_t *saved));

/* The context of that name, or NULL with the session's error set. */
json_t *context_named(struct session *session, const json_t *saved, const char *name);
