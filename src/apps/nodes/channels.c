#include "apps/nodes/channels.h"

#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:-KX-ALL:+ECDHE-PSK"
#define PSK_NAME "node"

enum {
    KEPT_MILLISECONDS = PEER_PATIENCE_MILLISECONDS / 2,
    MAX_KEPT = 256
};

static struct {
    const struct key *key;
    int64_t node;
    gnutls_priority_t priorities;
    gnutls_psk_client_credentials_t client;
    gnutls_psk_server_credentials_t server;
    LIST_HEAD(, channel) busy, kept;
    size_t kept_count;
} channels;

struct peer peer_of(const struct home *home)
{
    struct peer peer = {.node = home->node};

    snprintf(peer.address, sizeof peer.address, "%s", home->address);
    return peer;
}

static int derive_key(int64_t node, gnutls_datum_t *out)
{
    AUTO_FREE char *name = xasprintf("%" PRId64, node);

    *out = (gnutls_datum_t){gnutls_malloc(MAC_BYTES), MAC_BYTES};
    if (!out->data)
        abort();
    key_mac(channels.key, out->data, "channel to a node", str_of(name));
    return 0;
}

static int client_key(gnutls_session_t session, char **name, gnutls_datum_t *key)
{
    const struct channel *channel = gnutls_session_get_ptr(session);

    *name = gnutls_strdup(PSK_NAME);
    return derive_key(channel->node, key);
}

static int server_key(gnutls_session_t session, const char *name, gnutls_datum_t *key)
{
    (void)session, (void)name;
    return derive_key(channels.node, key);
}

void channels_start(const struct key *key, int64_t node)
{
    channels.key = key;
    channels.node = node;
    if (gnutls_priority_init(&channels.priorities, PRIORITIES, NULL) < 0 ||
        gnutls_psk_allocate_client_credentials(&channels.client) < 0 ||
        gnutls_psk_allocate_server_credentials(&channels.server) < 0)
        abort();
    gnutls_psk_set_client_credentials_function(channels.client, client_key);
    gnutls_psk_set_server_credentials_function(channels.server, server_key);
}

/* With no certificate on either side, the key is the only way through the handshake. */
static gnutls_session_t new_session(unsigned side, void *credentials)
{
    gnutls_session_t session;

    if (gnutls_init(&session, side | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) < 0 ||
        gnutls_priority_set(session, channels.priorities) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_PSK, credentials) < 0)
        abort();
    return session;
}

gnutls_session_t channel_session(void)
{
    return new_session(GNUTLS_SERVER, channels.server);
}

static void unlist(struct channel *channel)
{
    timer_set(&channel->timer, NEVER);
    LIST_REMOVE(channel, link);
    channels.kept_count -= channel->idle;
    channel->idle = false;
}

static void discard(struct timer *timer)
{
    struct channel *channel = CONTAINER(timer, struct channel, timer);

    unlist(channel);
    stream_free(channel->stream);
    free(channel);
}

void channel_close(struct channel *channel, bool reusable)
{
    if (!reusable || channels.kept_count == MAX_KEPT || fiber_is_cancelled()) {
        discard(&channel->timer);
        return;
    }
    unlist(channel);
    stream_trim(channel->stream);
    channel->stream->patience = NEVER;
    channel->idle = true;
    channels.kept_count++;
    LIST_INSERT_HEAD(&channels.kept, channel, link);
    timer_set(&channel->timer, clock_steady() + KEPT_MILLISECONDS);
}

static struct channel *take_kept(int64_t node)
{
    struct channel *channel;

    LIST_FOREACH(channel, &channels.kept, link) {
        if (channel->node == node && !channel->stream->io.hung_up &&
            clock_steady() < channel->timer.deadline) {
            unlist(channel);
            LIST_INSERT_HEAD(&channels.busy, channel, link);
            return channel;
        }
    }
    return NULL;
}

struct resolution {
    const char *address;
    struct addrinfo *found;
    int failure;
};

static void resolve(void *argument)
{
    struct resolution *resolution = argument;
    const char *address = resolution->address, *colon = strrchr(address, ':');
    size_t brackets = *address == '[';
    AUTO_FREE char *host = xstrndup(address + brackets, (size_t)(colon - address) - 2 * brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};

    resolution->failure = getaddrinfo(host, colon + 1, &hints, &resolution->found);
}

static struct stream *dial(const char *address, int64_t deadline, struct error *error)
{
    struct resolution resolution = {.address = address};
    struct stream *stream = NULL;

    offload(resolve, &resolution);
    if (resolution.failure) {
        error_set(error, "cannot find the node at %s: %s", address,
                  gai_strerror(resolution.failure));
        return NULL;
    }
    for (const struct addrinfo *at = resolution.found; at && !stream; at = at->ai_next)
        stream = stream_connect(at->ai_addr, at->ai_addrlen, deadline);
    if (stream)
        setsockopt(stream->io.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    else
        error_errno(error, "cannot connect to the node at %s", address);
    freeaddrinfo(resolution.found);
    return stream;
}

struct channel *channel_open(const struct peer *peer, int64_t deadline, struct error *error)
{
    struct channel *channel = take_kept(peer->node);
    struct stream *stream = channel ? NULL : dial(peer->address, deadline, error);

    if (!stream)
        return channel;
    channel = xmalloc(sizeof *channel);
    *channel = (struct channel){stream, peer->node, .timer.fire = discard};
    LIST_INSERT_HEAD(&channels.busy, channel, link);

    gnutls_session_t session = new_session(GNUTLS_CLIENT, channels.client);
    gnutls_session_set_ptr(session, channel);
    int result = stream_secure(stream, session, deadline);
    if (result == 0)
        return channel;
    error_set(error, "TLS with the node at %s failed: %s", peer->address, gnutls_strerror(result));
    channel_close(channel, false);
    return NULL;
}

static bool leads_to(const struct channel *channel, struct homes homes)
{
    for (size_t i = 0; i < homes.count; i++)
        if (homes.at[i].node == channel->node && homes.at[i].is_live)
            return true;
    return false;
}

void channels_cut(struct homes kept)
{
    struct channel *channel;

    LIST_FOREACH(channel, &channels.busy, link)
        if (!leads_to(channel, kept))
            shutdown(channel->stream->io.fd, SHUT_RDWR);
    for (struct channel *next = LIST_FIRST(&channels.kept); (channel = next);) {
        next = LIST_NEXT(channel, link);
        if (!leads_to(channel, kept))
            discard(&channel->timer);
    }
}

void channels_stop(void)
{
    channels_cut((struct homes){0});
    gnutls_psk_free_client_credentials(channels.client);
    gnutls_psk_free_server_credentials(channels.server);
    gnutls_priority_deinit(channels.priorities);
}
