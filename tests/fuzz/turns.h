/* Fibers and sockets on the fuzzer's own thread, so that an input always runs the same way. */
#pragma once

#include "net/loop.h"

/* Runs it as a fiber, until no fiber is left. */
void take_turns(routine *run, void *argument);

/*
 * From a fiber: a socket whose peer sends `input` and then ends it. Unless `cuts` is 0, it chooses
 * the pieces, which arrive one by one. `output` may be NULL, or gets all that is sent back.
 */
int feed(struct str input, unsigned cuts, struct buf *output);
