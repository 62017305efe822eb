/* What the tool does not say through the protocol. */
#pragma once

#include <stdbool.h>

/* What tells one state from another: the root module's folder, workspace and backend. To free. */
char *tool_workspace(void);

/* Whether its command line asks for a destroy. */
bool tool_is_destroying(void);
