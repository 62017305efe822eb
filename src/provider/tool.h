/* What the tool does not say through the protocol. */
#pragma once

#include <stdbool.h>

/* What tells one state from another: the root module's folder, workspace and backend. To free. */
char *tool_workspace(void);

/* False only if the state is a local file, and lacks that UID. */
bool tool_has_saved(const char *uid);
/* Changes when the tool saves another state. NULL unless that is a local file. To free. */
char *tool_state_stamp(void);

/* Whether its command line asks for a destroy. */
bool tool_is_destroying(void);
