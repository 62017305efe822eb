/* Where a starting Host keeps applications' files: its home, and the place of the blobs. */
#pragma once

#include "engine/engine.h"
#include "takod/config.h"

/* On a shared store, makes the data folder this node's home, and listens for the other nodes. */
int storage_enter_home(struct engine *engine, const struct config *config, struct error *error);
/* Refuses settings under which this node would miss a blob. Moves them to S3 when that is new. */
struct blobs *storage_open_blobs(struct engine *engine, const struct config *config,
                                 struct error *error);
