/* Connections from the Host to where a Worker's fetch() leads, under the address policy. */
#pragma once

#include "apps/routing.h"

/* For fibers. One that the same Worker has left open to that origin is used again. */
struct stream *egress_open(const char *worker, const struct url *url, struct error *error);
/* Keeps it for a few seconds if it is `reusable`. */
void egress_close(const char *worker, const struct url *url, struct stream *stream, bool reusable);
void egress_stop(void);
