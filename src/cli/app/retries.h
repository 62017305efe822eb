/* Fitting a consumer's retries into its queue's retention. `queue` has that queue's settings. */
#pragma once

#include "cli/app/config.h"

#define RETENTION "messageRetentionSeconds"

/* Adds maxRetries and retryDelaySeconds, where `consume` lacks them. */
void retries_choose(json_t *consume, const json_t *queue);
/* Chooses both anew, and says so, if a message would expire before it became a dead letter. */
void retries_refit(json_t *consume, const json_t *queue);
/* Fails if tako.yaml's own numbers have that effect. Says which defaults were lowered. */
int retries_check(const struct config *config);
