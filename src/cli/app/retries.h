/* Fitting a consumer's retries into its queue's retention. `queue` has that queue's settings. */
#pragma once

#include "cli/app/config.h"

#define RETENTION "messageRetentionSeconds"

/* Adds maxRetries and retryDelaySeconds, where `consume` lacks them. */
void retries_choose(json_t *consume, const json_t *queue);
/* Says which defaults were lowered. Fails if a queue's delay leaves no time even for one try. */
int retries_check(const struct config *config);
