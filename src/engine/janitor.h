/* Removes what has expired: copies of private inputs, and finished Operations. */
#pragma once

#include "engine/engine.h"

struct janitor *janitor_start(struct engine *engine);
void janitor_stop(struct janitor *janitor);
