/* Resources of Host API v1, which Tako's extension routes list. */
#pragma once

#include "cli/session.h"

/* A new {phase, lastOperation, resource} for NAME, KIND/NAME or GROUP/KIND/NAME. */
json_t *v1_lookup(struct session *session, const char *text);
