#include "apps/egress.h"

#include "base/uri.h"
#include "net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>

enum {
    CONNECT_MILLISECONDS = 10000,
    KEPT_MILLISECONDS = 4000, /* less than most servers keep theirs */
    MAX_KEPT = 256
};

struct kept {
    char *key;
    struct stream *stream;
    struct timer timer;
    LIST_ENTRY(kept) link;
};

struct destination {
    char *host, *port;
    bool secure;
    struct addrinfo *addresses;
    int failure;
};

static LIST_HEAD(, kept) spare;
static size_t spare_count;
static gnutls_certificate_credentials_t trust;

static char *key_of(const char *worker, const struct url *url)
{
    return xasprintf("%s %d %.*s", worker, url->secure, (int)url->authority.len,
                     url->authority.ptr);
}

static void discard(struct timer *timer)
{
    struct kept *kept = CONTAINER(timer, struct kept, timer);

    timer_set(timer, NEVER);
    LIST_REMOVE(kept, link);
    spare_count--;
    stream_free(kept->stream);
    free(kept->key);
    free(kept);
}

static struct stream *take_kept(const char *worker, const struct url *url)
{
    AUTO_FREE char *key = key_of(worker, url);
    struct kept *kept;

    LIST_FOREACH(kept, &spare, link) {
        if (streq(kept->key, key) && !kept->stream->io.hung_up) {
            struct stream *stream = TAKE(kept->stream);

            discard(&kept->timer);
            return stream;
        }
    }
    return NULL;
}

void egress_close(const char *worker, const struct url *url, struct stream *stream, bool reusable)
{
    if (!reusable || spare_count == MAX_KEPT || fiber_is_cancelled()) {
        stream_free(stream);
        return;
    }
    struct kept *kept = xmalloc(sizeof *kept);
    *kept = (struct kept){key_of(worker, url), stream, .timer.fire = discard};
    stream_trim(stream);
    timer_set(&kept->timer, clock_steady() + KEPT_MILLISECONDS);
    LIST_INSERT_HEAD(&spare, kept, link);
    spare_count++;
}

/* Reading the system's CAs takes time and memory, so it waits until a Worker needs them. */
static void load_trust(void)
{
    const char *file = json_string_value(apps_setting("/workers/caFile"));

    if (gnutls_certificate_allocate_credentials(&trust) < 0)
        abort();
    gnutls_certificate_set_x509_system_trust(trust);
    if (file)
        gnutls_certificate_set_x509_trust_file(trust, file, GNUTLS_X509_FMT_PEM);
}

static void resolve(void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct destination *to = argument;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};

    if (to->secure)
        pthread_once(&once, load_trust);
    to->failure = getaddrinfo(to->host, to->port, &hints, &to->addresses);
}

static void destination_free(struct destination *to)
{
    free(to->host);
    free(to->port);
    if (to->addresses)
        freeaddrinfo(to->addresses);
}

static bool parse_destination(struct destination *out, const struct url *url)
{
    AUTO_FREE char *origin = xasprintf("x://%.*s", (int)url->authority.len, url->authority.ptr);
    struct uri uri;

    if (!uri_parse(&uri, str_of(origin)) || uri.host.len == 0)
        return false;
    size_t brackets = uri.host.ptr[0] == '[';
    out->host = xstrndup(uri.host.ptr + brackets, uri.host.len - 2 * brackets);
    out->port =
        uri.port.len ? xstrndup(uri.port.ptr, uri.port.len) : xstrdup(url->secure ? "443" : "80");
    out->secure = url->secure;
    return true;
}

/* The address that is checked is the one that is connected to, so DNS cannot change in between. */
static struct stream *connect_to(const struct destination *to, struct error *error)
{
    const json_t *allowed = apps_setting("/workers/allowNetworks");

    error_set(error, "%s has no public address, and workers.allowNetworks admits none of its own",
              to->host);
    for (const struct addrinfo *at = to->addresses; at; at = at->ai_next) {
        if (!address_is_allowed(at->ai_addr, allowed))
            continue;
        struct stream *stream =
            stream_connect(at->ai_addr, at->ai_addrlen, clock_steady() + CONNECT_MILLISECONDS);
        if (stream) {
            setsockopt(stream->io.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            return stream;
        }
        error_errno(error, "cannot connect to %s", to->host);
    }
    return NULL;
}

static int secure(struct stream *stream, const char *host, struct error *error)
{
    gnutls_session_t session = tls_session_new(GNUTLS_CLIENT, trust);
    struct in6_addr address;

    if (inet_pton(AF_INET, host, &address) != 1 && inet_pton(AF_INET6, host, &address) != 1)
        gnutls_server_name_set(session, GNUTLS_NAME_DNS, host, strlen(host));
    gnutls_session_set_verify_cert(session, host, 0);

    int result = stream_secure(stream, session, clock_steady() + CONNECT_MILLISECONDS);
    /* The session borrows `host`, which does not outlive this. */
    gnutls_session_set_verify_cert(session, NULL, 0);
    return result < 0 ? error_set(error, "TLS with %s failed: %s", host, gnutls_strerror(result))
                      : 0;
}

struct stream *egress_open(const char *worker, const struct url *url, struct error *error)
{
    CLEANUP(destination_free) struct destination to = {0};
    struct stream *stream = take_kept(worker, url);

    if (stream)
        return stream;
    if (!parse_destination(&to, url)) {
        error_set(error, "the URL has no valid host");
        return NULL;
    }
    offload(resolve, &to);
    if (to.failure) {
        error_set(error, "cannot find %s: %s", to.host, gai_strerror(to.failure));
        return NULL;
    }
    stream = connect_to(&to, error);
    if (stream && to.secure && secure(stream, to.host, error) < 0)
        stream_free(TAKE(stream));
    return stream;
}

void egress_stop(void)
{
    while (!LIST_EMPTY(&spare))
        discard(&LIST_FIRST(&spare)->timer);
    if (trust)
        gnutls_certificate_free_credentials(TAKE(trust));
}
