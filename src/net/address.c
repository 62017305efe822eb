#include "net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

enum {
    V4_BITS = 32,
    V6_BITS = 128
};

/* IPv4 is held as IPv6 maps it, in ::ffff:0:0/96, so that one comparison serves both. */
struct network {
    uint8_t bytes[16];
    unsigned bits;
};

#define V4(a, b, c, d, bits)                                                                       \
    {                                                                                              \
        {[10] = 0xff, 0xff, a, b, c, d}, V6_BITS - V4_BITS + (bits)                                \
    }

static const struct network all_v4 = V4(0, 0, 0, 0, 0);
static const struct network global_v6 = {{0x20}, 3};
static const struct network nat64 = {{0x00, 0x64, 0xff, 0x9b}, 96};
static const struct network six_to_four = {{0x20, 0x02}, 16};

/* The parts of all_v4 and global_v6 that are not public unicast. */
static const struct network special[] = {
    V4(0, 0, 0, 0, 8),              /* this network */
    V4(10, 0, 0, 0, 8),             /* private */
    V4(100, 64, 0, 0, 10),          /* carriers' NAT, and Alibaba's metadata */
    V4(127, 0, 0, 0, 8),            /* loopback */
    V4(168, 63, 129, 16, 32),       /* Azure's host services */
    V4(169, 254, 0, 0, 16),         /* link-local, and most clouds' metadata */
    V4(172, 16, 0, 0, 12),          /* private */
    V4(192, 0, 0, 0, 24),           /* protocol assignments, and Oracle's metadata */
    V4(192, 0, 2, 0, 24),           /* documentation */
    V4(192, 88, 99, 0, 24),         /* 6to4 relays */
    V4(192, 168, 0, 0, 16),         /* private */
    V4(198, 18, 0, 0, 15),          /* benchmarking */
    V4(198, 51, 100, 0, 24),        /* documentation */
    V4(203, 0, 113, 0, 24),         /* documentation */
    V4(224, 0, 0, 0, 3),            /* multicast, reserved and broadcast */
    {{0x20, 0x01}, 23},             /* protocol assignments, with Teredo */
    {{0x20, 0x01, 0x0d, 0xb8}, 32}, /* documentation */
    {{0x3f, 0xfe}, 16},             /* the former 6bone */
    {{0x3f, 0xff}, 20},             /* documentation */
};

static struct network from_v4(const void *bytes)
{
    struct network address = V4(0, 0, 0, 0, V4_BITS);

    memcpy(address.bytes + 12, bytes, 4);
    return address;
}

static bool contains(const struct network *network, const struct network *address)
{
    unsigned whole = network->bits / 8, rest = network->bits % 8;

    return memcmp(network->bytes, address->bytes, whole) == 0 &&
           (rest == 0 || (network->bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}

static bool network_parse(struct network *out, const char *text)
{
    const char *slash = strchrnul(text, '/');
    AUTO_FREE char *host = xstrndup(text, (size_t)(slash - text));
    int64_t width = V6_BITS;
    struct in_addr v4;

    if (inet_pton(AF_INET, host, &v4) == 1) {
        *out = from_v4(&v4);
        width = V4_BITS;
    } else if (inet_pton(AF_INET6, host, out->bytes) != 1) {
        return false;
    }
    int64_t bits = width;
    if (*slash && !str_to_uint(str_of(slash + 1), width, &bits))
        return false;
    out->bits = (unsigned)(V6_BITS - width + bits);
    return true;
}

bool is_network(const char *text)
{
    struct network network;

    return network_parse(&network, text);
}

/* Where the address has the IPv4 address that a translator or a tunnel delivers to, or NULL. */
static const uint8_t *embedded_v4(const struct network *address)
{
    const uint8_t *id = address->bytes + 8;
    bool isatap = (id[0] & 0xfc) == 0 && id[1] == 0 && id[2] == 0x5e && id[3] == 0xfe;

    if (contains(&six_to_four, address))
        return address->bytes + 2;
    return isatap || contains(&nat64, address) ? address->bytes + 12 : NULL;
}

static bool is_public(const struct network *address)
{
    const uint8_t *embedded = embedded_v4(address);

    for (size_t i = 0; i < COUNT(special); i++)
        if (contains(&special[i], address))
            return false;
    if (embedded) {
        struct network inner = from_v4(embedded);

        if (!is_public(&inner))
            return false;
    }
    return contains(&all_v4, address) || contains(&global_v6, address) || contains(&nat64, address);
}

static bool is_listed(const struct network *address, const json_t *networks)
{
    for (size_t i = 0; i < json_array_size(networks); i++) {
        const char *text = json_string_value(json_array_get(networks, i));
        struct network network;

        /* ::/0 is all of IPv6, and no IPv4. */
        if (text && network_parse(&network, text) && contains(&network, address) &&
            (network.bits >= all_v4.bits || !contains(&all_v4, address)))
            return true;
    }
    return false;
}

bool address_is_allowed(const struct sockaddr *address, const json_t *allowed)
{
    struct network host = {.bits = V6_BITS};

    if (address->sa_family == AF_INET)
        host = from_v4(&((const struct sockaddr_in *)address)->sin_addr);
    else if (address->sa_family == AF_INET6)
        memcpy(host.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof host.bytes);
    else
        return false;
    return is_public(&host) || is_listed(&host, allowed);
}
