/* What a Host offers: Forms, their descriptors, and Offerings. All need session_connect() first. */
#pragma once

#include "cli/session.h"

/* A short name for tables: Kind@version for an Edge Form, or else the URL without "https://". */
const char *form_label(struct session *session, const char *url);

/*
 * The URL for what a user typed: form_expand()'s, or that of the one Form on this Host whose kind
 * is `text`. It lives as long as the session.
 */
const char *form_resolve(struct session *session, const char *text);

/* The descriptor documents by URL. `out` stays NULL on a Host without the extension routes. */
int descriptors_fetch(json_t **out, struct session *session);

/* All items of a list, as an array; NULL with `session->api` set. */
json_t *items_fetch(struct session *session, const tako_call *call);

/* offering_find(), which sets `session->api` only if the Host could not be asked. */
int offering_choose(json_t **out, struct session *session, const char *form, const char *space,
                    const char *wanted);

/* Whether the Host is known to lack the extension routes. */
bool extension_missing(struct session *session);
/* api_failed() for an extension route, which says so if the Host has none. */
int extension_failed(struct session *session);
/* Both connect. The answer, or NULL with the session's error set; so it is for a NULL `path`. */
json_t *extension_ask(struct session *session, const char *method, const char *path,
                      const json_t *body);
json_t *extension_list(struct session *session, const char *path, const char *const *query);

/* The names of the Spaces that the caller may read, as keys; NULL if the Host does not say. */
json_t *readable_spaces(struct session *session);
/* Fails for a Space that is known to be absent or unreadable, which a list shows as empty. */
int space_check(struct session *session, const char *space);
