/* What takod prints on stdout once it answers: where it is, and what to try first. */
#pragma once

#include "takod/config.h"

void welcome_print(const struct config *config, const char *origin);
