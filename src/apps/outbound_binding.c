/* A Worker's fetch(). Its sandbox has no network, so the Host makes the request. */
#include "apps/binding.h"
#include "apps/egress.h"
#include "apps/logs.h"

enum {
    MAX_FETCHES_AT_ONCE = 1024,
    PATIENCE_MILLISECONDS = 300000
};

static int fetch(struct visit *visit, const struct version *version, struct error *error)
{
    struct relay relay;
    struct url url;

    if (!url_split(&url, visit->request.target))
        return error_set(error, "the URL must start with http:// or https://");
    struct stream *stream = egress_open(version->worker, &url, error);
    if (!stream)
        return -1;
    stream->patience = PATIENCE_MILLISECONDS;
    relay_begin(&relay, visit, stream, url.path_and_query);
    if (!incoming_header(&visit->request, "Host").ptr)
        outgoing_header(&relay.request, STR("Host"), url.authority);
    if (relay_await(&relay) == 0)
        relay_respond(&relay);
    egress_close(version->worker, &url, stream, relay_end(&relay));
    return visit->response.status ? 0 : error_set(error, "the server gave no valid response");
}

static void forward(struct binding_call *call)
{
    struct version *version = call->version;
    struct error error;
    int result = ++version->fetches_under_way > MAX_FETCHES_AT_ONCE
                     ? error_set(&error, "%d are under way already", MAX_FETCHES_AT_ONCE)
                     : fetch(call->visit, version, &error);

    version->fetches_under_way--;
    if (result == 0)
        return;
    if (!fiber_is_cancelled())
        worker_log(version, "warn", "fetch() failed: %s", error.message);
    /* Any response would look like the server's. A broken connection rejects the Promise. */
    stream_free(visit_take_stream(call->visit));
}

const struct binding_kind outbound_kind = {"outbound", .forward = forward};
