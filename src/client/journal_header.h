/*
 * A segment's first line, which says for which Host and caller its intents were made:
 *
 *   {"journal": 1, "origin", "baseUrl", "salt", "credential", "store"?, "principal"?}
 */
#pragma once

#include "client/client.h"

/* The client must have discovered its Host. */
json_t *header_new(tako_client *client);
bool header_is_newer(const json_t *header);

/* `ours` is the client's own. */
bool header_has_same_host(const json_t *ours, const json_t *theirs);
bool header_has_same_caller(const tako_client *client, const json_t *ours, const json_t *theirs);
