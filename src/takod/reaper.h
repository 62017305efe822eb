/* Being process 1, as in a container without an init. */
#pragma once

#include "base/error.h"

/*
 * Call before any thread starts. Process 1 inherits every orphan, and ignores signals that it has
 * no handler for. So it stays behind to reap the one and pass on the other, and only its child
 * returns. Any other process returns at once.
 */
int reaper_start(struct error *error);
