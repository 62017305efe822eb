/* Which IP addresses a tenant's request may reach. For any thread. */
#pragma once

#include "base/json.h"

#include <sys/socket.h>

/* Whether the text is an IP address, or a network such as 10.0.0.0/8. */
bool is_network(const char *text);
/* Public unicast addresses, and those in `allowed`, an array of networks. */
bool address_is_allowed(const struct sockaddr *address, const json_t *allowed);
