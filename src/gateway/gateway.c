#include "gateway/gateway.h"

#include "apps/routing.h"
#include "gateway/handshake.h"

#include <ctype.h>

enum {
    MAX_HOST_BYTES = 253
};

static struct {
    struct service_options options;
    int listener;
    struct service *service;
} gateway;

/* The name in lower case, without its port or a final dot. */
static bool read_hostname(char out[MAX_HOST_BYTES + 2], struct str authority)
{
    size_t len = 0;
    int64_t port;

    for (; len < authority.len && authority.ptr[len] != ':'; len++) {
        unsigned char c = (unsigned char)authority.ptr[len];

        if (len > MAX_HOST_BYTES || !(isalnum(c) || c == '-' || c == '.'))
            return false;
        out[len] = (char)tolower(c);
    }
    out[len - (len && out[len - 1] == '.')] = '\0';
    return len == authority.len ||
           str_to_uint((struct str){authority.ptr + len + 1, authority.len - len - 1}, UINT16_MAX,
                       &port);
}

static bool has_one_host(const struct incoming *request)
{
    size_t count = 0;

    for (size_t i = 0; i < request->header_count; i++)
        count += is_same_word(request->headers[i].name, STR("Host"));
    return count == 1;
}

/* A URL is ASCII, so bytes past it are escaped as a browser would have done. */
static void write_url(struct buf *out, struct str authority, struct str path)
{
    buf_put(out, STR("https://"));
    buf_put(out, authority);
    for (size_t i = 0; i < path.len; i++) {
        if ((unsigned char)path.ptr[i] < 0x80)
            buf_putc(out, path.ptr[i]);
        else
            buf_printf(out, "%%%02X", (unsigned char)path.ptr[i]);
    }
}

static void handle(struct visit *visit)
{
    const struct incoming *request = &visit->request;
    struct str authority = incoming_header(request, "Host"), path = request->target;
    char hostname[MAX_HOST_BYTES + 2], worker[ID_LENGTH + 1];
    AUTO_BUF url = {0};
    struct url absolute;

    if (url_split(&absolute, path) && is_same_word(absolute.authority, authority))
        path = absolute.path_and_query;
    if (path.ptr[0] != '/' || !has_one_host(request) || !read_hostname(hostname, authority)) {
        visit_refuse(visit, 400, "send a path, and one Host header with a DNS name");
        return;
    }
    enum lookup lookup = worker_of_host(hostname, worker);
    if (lookup == NOT_THERE) {
        visit_refuse(visit, 404, "no application has this host name");
        return;
    }
    write_url(&url, authority, path);
    if (lookup == FOUND)
        lookup = route_to_worker(visit, worker, buf_str(&url));
    if (lookup != FOUND)
        visit_refuse(visit, 503,
                     lookup == NOT_THERE ? "this application has no Deployment"
                                         : "this application cannot run now; its log says why");
}

static void start(void *unused)
{
    (void)unused;
    handshakes_start();
    gateway.service = service_start(gateway.listener, &gateway.options);
}

void gateway_start(int listener, unsigned max_connections)
{
    gateway.listener = listener;
    gateway.options = (struct service_options){
        .handle = handle,
        .new_session = handshake_begin,
        .end_handshake = handshake_end,
        .patience = apps.engine->settings->idle_seconds * 1000,
        .max_connections = max_connections,
    };
    loop_call(start, NULL);
}

static void stop(void *deadline)
{
    service_stop(TAKE(gateway.service), *(int64_t *)deadline);
    handshakes_stop();
}

void gateway_stop(int64_t deadline)
{
    if (gateway.options.handle)
        loop_call(stop, &deadline);
}
