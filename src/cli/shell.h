/* A user's own command line. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Starts it in `folder`, without input, and with its output on stderr so that ours stays clean.
 * Ctrl-C spares a `detached` one. Returns 0 or an errno.
 */
int shell_spawn(pid_t *pid, const char *command, const char *folder, bool detached);
