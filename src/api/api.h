/* Everything that the Host answers over HTTP. Routes parse, call the engine, and print. */
#pragma once

#include "engine/engine.h"
#include "http/server.h"

/*
 * `origin` is the URL that clients use, without a trailing slash. Both are borrowed. Unless it
 * `is_local`, a request from loopback may well be a proxy's.
 */
struct api *api_new(struct engine *engine, const char *origin, bool is_local);
void api_free(struct api *api);

struct http_handler api_handler(struct api *api);
