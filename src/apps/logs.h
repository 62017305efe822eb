/* What Workers print, and what the Host has to say about them. */
#pragma once

#include "apps/catalog.h"

/* For fibers. `level` is debug, info, warn or error. The Version's secrets are taken out. */
void worker_log(const struct version *version, const char *level, const char *format, ...)
    PRINTF(3, 4);
