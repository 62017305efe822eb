/* A Version's static files. */
#pragma once

#include "base/json.h"
#include "net/service.h"

struct assets {
    bool run_worker_first;
    struct asset *fallback; /* for a single-page application; else NULL */
    struct asset *files;    /* in order of path */
    size_t count;
    struct pool pool;
};

/* From the spec's `assets`, and its bundle's `observed`. For any thread. */
struct assets *assets_new(const json_t *settings, const json_t *bundle);
void assets_free(struct assets *assets);

/* The manifest's path for a URL's path, which has its escapes. False if it is unsearchable. */
bool asset_key(struct buf *out, struct str path);
/* NULL for a miss. */
struct asset *assets_find(const struct assets *assets, struct str path);
void asset_serve(struct visit *visit, struct asset *asset);
