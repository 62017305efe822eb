/*
 * libpq quotes a URL that it cannot parse. It also takes parts of a password with a raw `/`, `?` or
 * `@` for a host, a port or a database, and quotes those when it cannot connect.
 */
#include "base/uri.h"
#include "pq/connect.h"
#include "store/postgres/postgres.h"

static bool has_stray_at(const char *rest)
{
    const char *last = strrchr(rest, '@');

    return last && rest + strcspn(rest, "@/?") != last;
}

/* Without its `@HOST`, a password stands where the port does. */
static bool has_numeric_ports(const PQconninfoOption *options)
{
    const char *ports = pq_option(options, "port") ?: "";

    return ports[strspn(ports, "0123456789,")] == '\0';
}

bool store_url_is_sound(const char *url)
{
    const char *rest = after_prefix(url, "postgres://") ?: after_prefix(url, "postgresql://");
    AUTO_PQ_OPTIONS *options = rest && !has_stray_at(rest) ? PQconninfoParse(url, NULL) : NULL;

    return options && has_numeric_ports(options);
}

const char *store_url_take_password(struct pool *pool, const char *url)
{
    AUTO_PQ_OPTIONS *options = PQconninfoParse(url, NULL);
    const char *password = getenv("PGPASSWORD");
    AUTO_BUF whole = {.secret = true};

    buf_puts(&whole, url);
    if (password && !pq_option(options, "password")) {
        if (!strchr("?&", url[strlen(url) - 1]))
            buf_putc(&whole, strchr(url, '?') ? '&' : '?');
        buf_puts(&whole, "password=");
        uri_encode(&whole, str_of(password));
    }
    unsetenv("PGPASSWORD");
    return pool_copy(pool, whole.ptr, whole.len);
}

const char *store_url_without_secrets(struct pool *pool, const char *url)
{
    AUTO_PQ_OPTIONS *options = PQconninfoParse(url, NULL);
    AUTO_BUF query = {0};

    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val && !*option->dispchar) {
            buf_printf(&query, "%c%s=", query.len ? '&' : '?', option->keyword);
            uri_encode(&query, str_of(option->val));
        }
    return pool_printf(pool, "postgres://%s", buf_str(&query).ptr);
}
