/* From a Worker to an asset or its code: the one way in, for the gateway and service bindings. */
#pragma once

#include "apps/catalog.h"
#include "net/service.h"

/* `url` is absolute. Unless this returns FOUND, delivery did not start and nothing is answered. */
enum lookup route_to_worker(struct visit *visit, const char *worker, struct str url);

/* The parts of an absolute URL that follow its scheme. `path` starts with '/'. */
struct url {
    bool secure;
    struct str authority, path, path_and_query;
};

/* For http and https. Unlike uri_parse(), it takes every character that browsers leave as it is. */
bool url_split(struct url *out, struct str text);
