/*
 * Functions that take turns on the one thread, each on a stack of its own. A call is written as if
 * it blocked, and nothing else runs between two of its waits, so nothing needs a lock.
 */
#pragma once

#include <stdbool.h>

/* Returns once `run` has ended, or waits. Not from a fiber. */
void fiber_start(void (*run)(void *), void *argument);
/* Lets the rest of the program run until `done` is set. Only from a fiber. */
void fiber_wait(const bool *done);

/* Runs each fiber whose wait is over. Returns whether any still waits. */
bool fibers_resume(void);
