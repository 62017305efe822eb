/* Without S3, one home has all the blobs. This is how the others use them; files.c answers. */
#include "apps/nodes/channels.h"

#include <inttypes.h>

enum {
    DISK_MILLISECONDS = 120000 /* for the other node to sync or remove a large file */
};

struct remote {
    struct depot depot;
    peer_locator *locate;
    void *context;
};

static int is_elsewhere(struct depot *depot, bool to_write, struct error *error)
{
    const struct remote *remote = CONTAINER(depot, struct remote, depot);

    return remote->locate(&(struct peer){0}, to_write, remote->context, error);
}

static enum depot_result ask(struct depot *depot, const char *verb, const char *name,
                             struct peer_request request, struct error *error)
{
    const struct remote *remote = CONTAINER(depot, struct remote, depot);
    AUTO_FREE char *target = xasprintf("/%s/%s", verb, name);
    struct peer peer;
    int elsewhere = remote->locate(&peer, false, remote->context, error);

    if (elsewhere <= 0)
        return elsewhere < 0 ? DEPOT_FAILED : error_set(error, "the blobs' home has changed");
    request.target = target;
    request.patience = DISK_MILLISECONDS;
    return peer_ask_and_wait(&peer, &request, error);
}

static enum depot_result put(struct depot *depot, const char *name, int fd, struct error *error)
{
    return ask(depot, "put-blob", name, (struct peer_request){.from = &fd}, error);
}

static enum depot_result get(struct depot *depot, const char *name, struct extent extent, int fd,
                             struct error *error)
{
    AUTO_FREE char *verb = xasprintf("get-blob/%" PRId64 "/%" PRId64, extent.offset, extent.length);

    return ask(depot, verb, name, (struct peer_request){.to = &fd}, error);
}

static enum depot_result find(struct depot *depot, const char *name, struct error *error)
{
    return ask(depot, "get-blob/0/0", name, (struct peer_request){0}, error);
}

static enum depot_result remove_blob(struct depot *depot, const char *name, struct error *error)
{
    return ask(depot, "remove-blob", name, (struct peer_request){0}, error);
}

static void remote_free(struct depot *depot)
{
    free(CONTAINER(depot, struct remote, depot));
}

struct depot *depot_of_peer(peer_locator *locate, void *context)
{
    struct remote *remote = xmalloc(sizeof *remote);

    *remote =
        (struct remote){{is_elsewhere, put, get, find, remove_blob, remote_free}, locate, context};
    return &remote->depot;
}
