/* Telling systemd how the service stands. Without NOTIFY_SOCKET these do nothing. */
#pragma once

#include <stdint.h>

void systemd_ready(void);
/* Asks for that long to stop in, besides the time that a stop takes anyway. */
void systemd_stopping(int64_t drain_seconds);
