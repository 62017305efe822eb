#include "apps/routing.h"

#include "apps/actors/actors.h"
#include "apps/assets.h"
#include "apps/sandbox.h"
#include "apps/traffic.h"

bool url_split(struct url *out, struct str text)
{
    const char *secure = after_prefix(text.ptr, "https://");
    const char *rest = secure ? secure : after_prefix(text.ptr, "http://");

    if (!rest)
        return false;
    const char *path = rest + strcspn(rest, "/?#");
    *out = (struct url){
        .secure = secure != NULL,
        .authority = {rest, (size_t)(path - rest)},
        .path = {path, strcspn(path, "?#")},
        .path_and_query = {path, strcspn(path, "#")},
    };
    return *path == '/';
}

/* `stand_in`, unless it is NULL, replaces a 404. */
static enum lookup run_fetch(struct visit *visit, struct version *version, struct str url,
                             struct asset *stand_in)
{
    struct invocation invocation;
    struct upgrade upgrade;
    struct relay relay;
    struct error error;

    if (invocation_begin(&invocation, version, ROLE_HANDLERS, ENTRANCE_FETCH, &error) < 0)
        return UNAVAILABLE;
    relay_begin(&relay, visit, invocation.stream, url);
    if (*visit_peer(visit))
        outgoing_header(&relay.request, STR("X-Forwarded-For"), str_of(visit_peer(visit)));
    upgrade_offer(&upgrade, &relay);

    bool answered = relay_await(&relay) == 0 && !upgrade_claim(&upgrade, &relay, version);
    bool replaced = answered && stand_in && relay.response.status == 404;
    if (answered && !replaced)
        relay_respond(&relay);
    else if (replaced)
        incoming_drain(&relay.response, 0);
    invocation_end(&invocation, relay_end(&relay));
    upgrade_complete(&upgrade, visit);
    if (replaced)
        asset_serve(visit, stand_in);
    else if (!visit->response.status)
        visit_refuse(visit, 500, NULL);
    return FOUND;
}

static enum lookup dispatch(struct visit *visit, struct version *version, struct str url)
{
    const char *method = visit->request.method;
    struct asset *asset = NULL;
    struct url parts;

    if (version->assets && (streq(method, "GET") || streq(method, "HEAD")) &&
        url_split(&parts, url))
        asset = assets_find(version->assets, parts.path);
    if (asset && !version->assets->run_worker_first)
        asset_serve(visit, asset);
    else if (version->fetches)
        return run_fetch(visit, version, url, asset);
    else
        visit_refuse(visit, 404, NULL);
    return FOUND;
}

enum lookup route_to_worker(struct visit *visit, const char *worker, struct str url)
{
    CLEANUP(version_release_pointer) struct version *version = NULL;
    enum lookup lookup = version_select(worker, &version);

    if (lookup != FOUND)
        return lookup;
    lookup = dispatch(visit, version, url);
    traffic_count(version, lookup != FOUND || visit->response.status >= 500);
    return lookup;
}
