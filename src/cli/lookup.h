/* The Resource that a command's argument names. */
#pragma once

#include "cli/session.h"

#define FLAG_UID                                                                                   \
    {                                                                                              \
        "uid", 0, NULL, "NAME is a UID", false                                                     \
    }
#define FLAG_ALL_SPACES                                                                            \
    {                                                                                              \
        "all-spaces", 'A', NULL, "in every Space that you may read", false                         \
    }

/* By name in the session's Space, or by UID under FLAG_UID. A failure leaves `session->api` set. */
tako_resource *resource_lookup(struct session *session, const char *name);

/* The session's Space, or NULL under FLAG_ALL_SPACES. */
const char *space_filter(const struct session *session);

/* The Resources in space_filter(), of the flag --form if given, by Space and name. */
json_t *resources_fetch(struct session *session);

/* The names on the first page of the session's Space, as the keys of an object. */
json_t *some_names(struct session *session);
