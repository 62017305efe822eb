#include "base/uri.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#define UNRESERVED "-._~"
#define SUB_DELIMS "!$&'()*+,;="

static bool is_allowed(char c, const char *marks)
{
    return (c > 0 && isalnum((unsigned char)c)) || (c && strchr(marks, c));
}

static bool is_escape(struct str text, size_t at)
{
    return at + 2 < text.len && isxdigit((unsigned char)text.ptr[at + 1]) &&
           isxdigit((unsigned char)text.ptr[at + 2]);
}

/* Letters, digits and `marks` only; a '%' among the marks admits escapes. */
static bool holds_only(struct str text, const char *marks)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_allowed(text.ptr[i], marks) || (text.ptr[i] == '%' && !is_escape(text, i)))
            return false;
    return true;
}

/* Cuts `text` at the first `delimiter`, and returns what followed it. */
static struct str cut(struct str *text, char delimiter)
{
    const char *found = text->len ? memchr(text->ptr, delimiter, text->len) : NULL;

    if (!found)
        return (struct str){0};
    struct str rest = {found + 1, text->len - (size_t)(found + 1 - text->ptr)};
    text->len -= rest.len + 1;
    return rest;
}

static bool is_ipv6(struct str text)
{
    char copy[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;

    return text.len < sizeof copy && holds_only(text, ":.") &&
           inet_pton(AF_INET6, memcpy(copy, text.ptr, text.len), &address) == 1;
}

/* "v", a version in hexadecimal, a dot and the address. */
static bool is_future_ip(struct str text)
{
    struct str address = cut(&text, '.');

    for (size_t i = 1; i < text.len; i++)
        if (!isxdigit((unsigned char)text.ptr[i]))
            return false;
    return text.len > 1 && tolower((unsigned char)text.ptr[0]) == 'v' && address.len > 0 &&
           holds_only(address, UNRESERVED SUB_DELIMS ":");
}

static bool parse_host(struct uri *out, struct str text)
{
    if (text.len == 0 || text.ptr[0] != '[') {
        out->port = cut(&text, ':');
        out->host = text;
        return holds_only(text, UNRESERVED SUB_DELIMS "%");
    }
    struct str rest = cut(&text, ']');
    out->host = (struct str){text.ptr, text.len + 1};
    out->port = cut(&rest, ':');

    struct str literal = {text.ptr + 1, text.len - 1};
    return rest.ptr && rest.len == 0 && (is_ipv6(literal) || is_future_ip(literal));
}

static bool parse_authority(struct uri *out, struct str text)
{
    struct str host = cut(&text, '@');

    if (host.ptr)
        out->userinfo = text;
    if (!parse_host(out, host.ptr ? host : text))
        return false;
    for (size_t i = 0; i < out->port.len; i++)
        if (!isdigit((unsigned char)out->port.ptr[i]))
            return false;
    return holds_only(out->userinfo, UNRESERVED SUB_DELIMS "%:");
}

bool uri_parse(struct uri *out, struct str text)
{
    *out = (struct uri){0};
    out->fragment = cut(&text, '#');
    out->query = cut(&text, '?');
    out->path = cut(&text, ':');
    out->scheme = text;
    if (!out->path.ptr || text.len == 0 || !isalpha((unsigned char)text.ptr[0]) ||
        !holds_only(text, "+-."))
        return false;

    if (str_starts_with(out->path, STR("//"))) {
        struct str authority = {out->path.ptr + 2, out->path.len - 2};

        cut(&authority, '/');
        out->path = (struct str){authority.ptr + authority.len, out->path.len - 2 - authority.len};
        if (!parse_authority(out, authority))
            return false;
    }
    return holds_only(out->path, "/" UNRESERVED SUB_DELIMS "%:@") &&
           holds_only(out->query, "/" UNRESERVED SUB_DELIMS "%:@?") &&
           holds_only(out->fragment, "/" UNRESERVED SUB_DELIMS "%:@?");
}

bool uri_is_https(const struct uri *uri)
{
    return uri->scheme.len == 5 && strncasecmp(uri->scheme.ptr, "https", 5) == 0 &&
           uri->host.len > 0;
}

bool uri_decode(struct buf *out, struct str text)
{
    buf_reserve(out, text.len);
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] != '%') {
            buf_putc(out, text.ptr[i]);
        } else if (is_escape(text, i)) {
            buf_putc(out, (char)strtol((char[]){text.ptr[i + 1], text.ptr[i + 2], 0}, NULL, 16));
            i += 2;
        } else {
            return false;
        }
    }
    return true;
}

void uri_encode(struct buf *out, struct str text)
{
    static const char digits[] = "0123456789ABCDEF";

    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.ptr[i];

        if (is_allowed(text.ptr[i], UNRESERVED))
            buf_putc(out, text.ptr[i]);
        else
            buf_add(out, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
    }
}

enum {
    HOST_MAX_BYTES = 253,
    LABEL_MAX_BYTES = 63
};

/* A last label of digits would make it a mistyped address. */
bool is_dns_name(const char *host)
{
    if (strlen(host) > HOST_MAX_BYTES)
        return false;
    for (;;) {
        size_t len = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_");

        if (len == 0 || len > LABEL_MAX_BYTES || host[0] == '-' || host[len - 1] == '-')
            return false;
        if (host[len] != '.')
            return host[len] == '\0' && strspn(host, "0123456789") < len;
        host += len + 1;
    }
}

bool hostname_normalize(char out[HOSTNAME_SIZE], struct str given)
{
    size_t len = given.len - (given.len && given.ptr[given.len - 1] == '.');

    if (len >= HOSTNAME_SIZE)
        return false;
    for (size_t i = 0; i < len; i++)
        out[i] = (char)tolower((unsigned char)given.ptr[i]);
    out[len] = '\0';
    return strlen(out) == len && is_dns_name(out) && strchr(out, '.') && !strchr(out, '_');
}

bool is_in_domain(const char *name, const char *domain)
{
    while (!streq(name, domain)) {
        name = strchr(name, '.');
        if (!name)
            return false;
        name++;
    }
    return true;
}

bool is_loopback(const char *host)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;

    if (inet_pton(AF_INET, after_prefix(host, "::ffff:") ?: host, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &ipv6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&ipv6);
    return strcasecmp(host, "localhost") == 0;
}
