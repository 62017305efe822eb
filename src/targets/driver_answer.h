/* What a driver may print. An error says what was wrong, and quotes none of it. */
#pragma once

#include "engine/target.h"

/* Fills `outcome`, only if the answer is valid for the verb. */
int answer_read(struct outcome *outcome, const json_t *answer, enum verb verb, struct error *error);

/* A new reference to the array of descriptors in the answer to `describe`. */
json_t *answer_read_forms(const json_t *answer, struct error *error);
