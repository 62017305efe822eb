/* What this node does for the others. Whoever passes the handshake has the Host's keys. */
#include "apps/nodes/folder.h"
#include "apps/nodes/nodes.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    DRAIN_MILLISECONDS = 2000,
    KEEPALIVE_SECONDS = 15,
    RECENT_CALLERS = 64,
    RECENT_MILLISECONDS = 5000
};

static void forget_callers(struct timer *timer);

static struct {
    int listener;
    struct service *service;
    struct version *callers[RECENT_CALLERS]; /* held, so that each call need not read its own */
    struct timer timer;
} server = {-1, .timer.fire = forget_callers};

static void forget_callers(struct timer *timer)
{
    timer_set(timer, NEVER);
    for (size_t i = 0; i < RECENT_CALLERS; i++)
        version_release(TAKE(server.callers[i]));
}

static void remember_caller(struct version *version)
{
    struct version **slot = &server.callers[(uint64_t)id_seq(version->uid) % RECENT_CALLERS];

    if (*slot == version)
        return;
    version_release(*slot);
    *slot = version_hold(version);
    timer_set(&server.timer, clock_steady() + RECENT_MILLISECONDS);
}

static char *next_segment(const char **rest)
{
    size_t len = strcspn(*rest, "/");
    char *segment = xstrndup(*rest, len);

    *rest += len + ((*rest)[len] == '/');
    return segment;
}

/* KIND/UID/VERSION/TARGET */
static void serve_call(struct visit *visit, const char *rest)
{
    AUTO_FREE char *name = next_segment(&rest);
    AUTO_FREE char *uid = next_segment(&rest);
    AUTO_FREE char *caller = next_segment(&rest);
    CLEANUP(version_release_pointer) struct version *version = NULL;
    const struct binding_kind *const *kind = binding_kinds;

    while (*kind && !streq((*kind)->name, name))
        kind++;
    if (!*kind)
        return;
    visit->request.target = str_of(rest);
    visit->request.stream->patience = NEVER;

    bool is_known = !*caller || version_get(caller, &version) == FOUND;
    struct binding_call call = {visit, uid, version, .is_forwarded = true};
    if (version)
        remember_caller(version);
    if (is_known)
        binding_run(&call, *kind);
    else
        call_refuse(&call, *kind, "the Host cannot find the Version that calls");
}

static const struct {
    const char *verb;
    void (*serve)(struct visit *visit, const char *rest);
} routes[] = {
    {"/call/", serve_call},
    {"/ask/", serve_question},
    {"/put-blob/", serve_put_blob},
    {"/get-blob/", serve_get_blob},
    {"/remove-blob/", serve_remove_blob},
    {"/list-databases/", serve_list_databases},
    {"/copy-database/", serve_copy_database},
    {"/check-database/", serve_check_database},
};

static void handle(struct visit *visit)
{
    for (size_t i = 0; i < COUNT(routes); i++) {
        const char *rest = after_prefix(visit->request.target.ptr, routes[i].verb);

        if (rest) {
            routes[i].serve(visit, rest);
            return;
        }
    }
}

/* Connections inherit these, and so end if the other machine vanishes. */
void peers_use_socket(int listener)
{
    static const int options[] = {TCP_KEEPIDLE, TCP_KEEPINTVL};

    setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    for (size_t i = 0; i < COUNT(options); i++)
        setsockopt(listener, IPPROTO_TCP, options[i], &(int){KEEPALIVE_SECONDS}, sizeof(int));
    server.listener = listener;
}

void peers_start(void)
{
    if (own_home())
        server.service = service_start(
            server.listener, &(struct service_options){.handle = handle,
                                                       .new_session = channel_session,
                                                       .patience = PEER_PATIENCE_MILLISECONDS});
}

static void drain(void *unused)
{
    (void)unused;
    service_stop(TAKE(server.service), clock_steady() + DRAIN_MILLISECONDS);
}

void peers_drain(void)
{
    loop_call(drain, NULL);
}

void peers_stop(void)
{
    service_stop(TAKE(server.service), 0);
    forget_callers(&server.timer);
}
