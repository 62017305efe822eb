/* The requests that have been routed to each Worker in the last hour. For fibers. */
#pragma once

#include "apps/catalog.h"

void traffic_count(const struct version *version, bool failed);
/* {items: [{worker, minutes: [{time, requests, errors}]}]} over all nodes; no empty minutes. */
json_t *traffic_of_space(const char *space);
void traffic_stop(void);

/* Since the start, over all Workers. For any thread. */
extern _Atomic uint64_t traffic_requests, traffic_errors;
