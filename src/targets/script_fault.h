/* What an editor may have done to a script, where the system only says that it cannot run. */
#pragma once

#include <stdbool.h>

/* A literal, or NULL if its first line looks right. `program` is looked up as execvp() does. */
const char *script_fault(const char *program);
/* Whether execvp() would find a file for it. */
bool script_exists(const char *program);
