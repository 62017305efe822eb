/* From a method and a raw path to a route. */
#include "api/exchange.h"
#include "api/v1/v1.h"
#include "base/uri.h"
#include "engine/offerings.h"

#include <assert.h>

static const struct route no_route = {.method = "", .path = ""};

struct api *api_new(struct engine *engine, const char *origin, bool is_local)
{
    static const struct route *const tables[] = {
        v2_routes,          extension_routes, admin_routes,        survey_routes,
        console_routes,     service_routes,   application_routes,  upload_routes,
        log_routes,         class_routes,     call_routes,         v1_catalog_routes,
        v1_resource_routes, v1_change_routes, v1_operation_routes, v1_artifact_routes,
        v1_package_routes};
    struct api *api = xcalloc(1, sizeof *api);

    api->engine = engine;
    api->origin = origin;
    api->is_local = is_local;
    for (size_t i = 0; i < COUNT(tables); i++) {
        for (const struct route *route = tables[i]; route->path; route++) {
            api->routes[api->route_count++] = route;
            assert(api->route_count < MAX_ROUTES);
        }
    }
    api->routes[api->route_count] = &no_route;
    return api;
}

void api_free(struct api *api)
{
    free(api);
}

/* On a match, `segments` has what stood for the stars, and then none. */
static bool matches(const char *pattern, struct str path, struct str *segments)
{
    for (const char *star; (star = strchr(pattern, '*')); pattern = star + 1) {
        size_t fixed = (size_t)(star - pattern), end = fixed;

        if (path.len <= fixed || memcmp(path.ptr, pattern, fixed) != 0)
            return false;
        while (end < path.len && path.ptr[end] != '/')
            end++;
        *segments++ = (struct str){path.ptr + fixed, end - fixed};
        path = (struct str){path.ptr + end, path.len - end};
    }
    *segments = (struct str){0};
    return str_equal(path, str_of(pattern));
}

static bool has_path(const struct exchange *exchange, const struct route *route,
                     struct str *segments)
{
    if (!(route->flags & FORM_PAGE))
        return matches(route->path, exchange->request->path, segments);
    *segments = (struct str){0};
    return docs_of_form(exchange).ptr != NULL;
}

static int enter_route(struct exchange *exchange, const struct str *segments)
{
    bool naming = exchange->route->flags & NEW_NAME, any = exchange->route->flags & V1_WIRE;

    exchange->task.in_v1 = exchange->route->flags & (IN_V1 | V1_WIRE);
    if ((exchange->route->flags & OFFERINGS) && !offerings_are_on(exchange->task.engine))
        return refuse(&exchange->task.problem, CAPABILITY_UNAVAILABLE,
                      "this Host has no Offerings; create without one");
    for (size_t i = 0; segments[i].ptr; i++) {
        AUTO_BUF name = {0};
        bool decoded = uri_decode(&name, segments[i]);

        if (any && !(decoded && v1_is_text(buf_str(&name))))
            return refuse(&exchange->task.problem, INVALID_REQUEST,
                          "a part of the path is malformed");
        if (!any && !(decoded && is_name(buf_str(&name))))
            return refuse(&exchange->task.problem, naming ? INVALID_REQUEST : NOT_FOUND,
                          "a name or id in the path must be " NAME_RULE);
        exchange->segments[i] = pool_copy(&exchange->task.pool, name.ptr, name.len);
    }
    return 0;
}

void route_methods(const struct exchange *exchange, struct buf *out)
{
    struct str segments[MAX_SEGMENTS + 1];

    for (size_t i = 0; i < exchange->api->route_count; i++) {
        const struct route *route = exchange->api->routes[i];

        if (has_path(exchange, route, segments))
            buf_printf(out, "%s%s%s", out->len ? ", " : "", route->method,
                       streq(route->method, "GET") ? ", HEAD" : "");
    }
}

int route_find(struct exchange *exchange)
{
    const struct api *api = exchange->api;
    const char *method = exchange->request->method;
    struct str segments[MAX_SEGMENTS + 1];
    AUTO_BUF methods = {0};

    if (streq(method, "HEAD"))
        method = "GET";
    for (exchange->route_index = 0;; exchange->route_index++) {
        exchange->route = api->routes[exchange->route_index];
        if (exchange->route == &no_route)
            break;
        if (streq(exchange->route->method, method) && has_path(exchange, exchange->route, segments))
            return enter_route(exchange, segments);
    }
    route_methods(exchange, &methods);
    if (methods.len)
        return refuse(&exchange->task.problem, METHOD_NOT_ALLOWED, "this path takes %s",
                      methods.ptr);
    return refuse(&exchange->task.problem, NOT_FOUND,
                  "there is no such route; the API starts at " DISCOVERY_PATH);
}
