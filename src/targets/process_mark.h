/*
 * Finds and ends every process that one call started, whoever its parent is by now. A call has a
 * random number, its mark, which its processes inherit. No PID is ever remembered, so neither a
 * reused one nor a reboot can point at a stranger.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

#define MARK_VARIABLE "TAKO_CALL"

/* Makes a mark of any 64 random bits. */
uint64_t mark_of(uint64_t random);
/* MARK_VARIABLE=..., for the first process's environment. The caller frees it. */
char *mark_variable(uint64_t mark);
/* Also marks a process just started, in a way that outlasts a cleared environment. */
void mark_process(pid_t pid, uint64_t mark);

/* Kills the marked processes and waits until they are gone. Gives up after a few seconds. */
int mark_end_processes(uint64_t mark, struct error *error);
