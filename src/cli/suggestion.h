#pragma once

#include "cli/session.h"

/* Hints "did you mean `PREFIX KEY`?" if a key of `choices` is near `word`. Always returns -1. */
int hint_nearest(struct session *session, const char *word, const json_t *choices,
                 const char *prefix);
