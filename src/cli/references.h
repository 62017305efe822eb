/* The references in a spec. */
#pragma once

#include "cli/session.h"

/*
 * Visits each reference in `spec` that is exactly {member: a string}, until `visit` returns other
 * than 0; returns that. `descriptor`, a document from descriptors_fetch(), says where references
 * are; if it is NULL, their shape alone does.
 */
int references_each(const json_t *descriptor, json_t *spec, const char *member,
                    int (*visit)(json_t *reference, const char *target, void *payload),
                    void *payload);

/* Turns each {resourceName} into the {resourceUid} of that Resource in `space`. */
int references_resolve(struct session *session, json_t *spec, const char *form, const char *space);
