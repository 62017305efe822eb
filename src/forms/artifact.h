/* The Forms that hold verified files. */
#pragma once

#include "forms/edge.h"

/* The sets are 0.2.0, 0.3.0 and 0.4.0. */
extern const struct edge_form worker_bundle, static_asset_bundle, sqlite_migration_sets[3];
