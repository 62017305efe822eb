/* TXT records, through glibc's resolver. For any thread. */
#pragma once

#include "base/json.h"

#include <netinet/in.h>

/* Reads IPV4 or IPV4:PORT. */
bool resolver_parse(struct sockaddr_in *out, struct str text);

/*
 * Blocks for a few seconds at most. Returns an array with the bytes of each record, which is empty
 * if there is none; or NULL if no server could say. A NULL `server` means those of the system.
 */
json_t *dns_read_texts(const char *name, const struct sockaddr_in *server, struct error *error);
