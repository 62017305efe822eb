/* The listener for applications' traffic, apart from the API's so that they share no origin. */
#pragma once

#include <stdint.h>

/* From the main thread, after apps_start() and tls_open(). Takes over the listening socket. */
void gateway_start(int listener, unsigned max_connections);
/* Lets requests under way go on until that clock_steady() time. */
void gateway_stop(int64_t deadline);
