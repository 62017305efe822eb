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

/* Whether it is a DNS name in lower case, such as a certificate can hold. */
bool is_dns_name(const char *host);
