/*
 * Identifiers: a letter for the kind, '-', the time in nanoseconds and 80 random bits, in
 * lower-case base 32. They sort by time, and hold no counter that would reveal others' activity.
 */
#pragma once

#include "base/mem.h"

#include <stdint.h>

#define ID_LENGTH 31

const char *id_new(struct pool *pool, char kind);

/* The time part, which sorts as the id does and serves as its row's key; -1 if it is no id. */
int64_t id_seq(const char *id);
