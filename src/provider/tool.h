/* What the tool does not say through the protocol. */
#pragma once

#include <stdbool.h>

/* A name for the root module's folder, where the tool starts a provider, and its workspace. To
 * free. */
char *tool_workspace(void);

/* Whether its command line asks for a destroy. */
bool tool_is_destroying(void);
