/* What a fuzz target gives, and what it may use. Targets run from the project's root. */
#pragma once

#include "base/json.h"

#include <assert.h>

/* Runs once: sets up, and then offers the inputs to start from. */
void fuzz_start(void);
/* Aborts if the input shows a fault. No NUL follows it. */
void fuzz_one(struct str input);

/* search.c or replay.c */
void seed(struct str input);

/* common.c */

/* Each file that the pattern matches, of which there must be one, between two texts. */
void seed_files(const char *before, const char *pattern, const char *after);
/* Takes what is before the next separator, or all. */
struct str take_until(struct str *rest, char separator);
/* For choices that must follow from the input alone. */
unsigned hash_of(struct str input);
/* Writes the value in every form of JSON, and reads it back. */
void check_json_round_trip(const json_t *value);
