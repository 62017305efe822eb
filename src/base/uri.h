/* URIs by the grammar of RFC 3986. Nothing is normalised: identities compare as whole strings. */
#pragma once

#include "base/buf.h"

/* The parts, without their delimiters. An absent one has a NULL `ptr`. */
struct uri {
    struct str scheme, userinfo, host, port, path, query, fragment;
};

/* False unless `text` is a URI with a scheme. */
bool uri_parse(struct uri *out, struct str text);
/* Whether it is https and has a host. */
bool uri_is_https(const struct uri *uri);

/* Appends `text` with its %XX escapes decoded. False if one is malformed. */
bool uri_decode(struct buf *out, struct str text);
/* Appends `text` with all but the unreserved characters escaped. */
void uri_encode(struct buf *out, struct str text);

enum {
    HOSTNAME_SIZE = 254
};

#define HOSTNAME_RULE                                                                              \
    "a DNS name such as shop.example.com: two or more labels of 1 to 63 letters, digits or inner " \
    "hyphens, 253 characters in all, with xn-- labels for other scripts, and no wildcard or IP "   \
    "address"

/* Lowers the case and drops a final dot. False unless the name follows HOSTNAME_RULE. */
bool hostname_normalize(char out[HOSTNAME_SIZE], struct str given);
/* Whether it is a DNS name in lower case, such as a certificate can hold. */
bool is_dns_name(const char *host);
/* Whether the name is `domain`, or ends with a dot and `domain`. */
bool is_in_domain(const char *name, const char *domain);
/* Whether it is `localhost`, or an IP address of loopback without brackets. */
bool is_loopback(const char *host);
