/* Looks at a lane's idle Resources again, at a bounded rate, so drift shows. Repairs nothing. */
#pragma once

#include "engine/engine.h"

struct observer *observer_start(struct engine *engine, struct lane *lane, struct target *target);
void observer_stop(struct observer *observer);
