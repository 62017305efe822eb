/* What loop.c needs of the files that make up a loop. Each thread has its own state. */
#pragma once

#include "net/loop.h"

void fibers_start(void);
/* Gives one turn to each fiber that is ready now. Returns whether more are ready. */
bool fibers_run(void);
/* Also those that start later. */
void fibers_cancel_all(void);
bool fibers_remain(void);
void fibers_free(void);

/* Fires those that are due. */
void timers_fire(void);
int64_t timers_next(void);
void timers_free(void);

void pollables_start(int epoll);
/* Waits for events, and wakes the fibers that they concern. */
void pollables_poll(int milliseconds);

void offload_stop(void);
