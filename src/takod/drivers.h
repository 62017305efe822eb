/* Brings in the Forms of the configured drivers, and keeps trying those that are broken. */
#pragma once

#include "engine/engine.h"
#include "takod/config.h"

/* Returns once each driver has been tried, or after a few seconds if one hangs. */
struct drivers *drivers_start(struct engine *engine, const struct config *config);
/* Ends the trying. The engine owns the drivers themselves. */
void drivers_stop(struct drivers *drivers);
