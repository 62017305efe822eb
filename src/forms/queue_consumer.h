#pragma once

#include "forms/edge.h"

/* In a write: the Worker of the QueueConsumer has got a Deployment, or lost it. */
void consumer_follow(struct txn *txn, const json_t *consumer, bool deployed);
