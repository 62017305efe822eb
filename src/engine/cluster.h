/*
 * This node's part in a cluster. It holds a lease while it lives, reconciles the calls of nodes
 * whose leases have run out, and wakes its lanes for work that other nodes accepted.
 */
#pragma once

#include "engine/engine.h"

/* Whether a node on another folder holds a lease. */
bool cluster_has_others(struct engine *engine, struct txn *txn);

struct cluster *cluster_join(struct engine *engine, struct error *error);
/* Before the lanes close. NULL is allowed, here and below. */
void cluster_stop_listening(struct cluster *cluster);
/* After they have. */
void cluster_leave(struct cluster *cluster);
