/*
 * libpq quotes a URL that it cannot parse. It also takes parts of a password with a raw `/`, `?` or
 * `@` for a host, a port or a database, and quotes those when it cannot connect.
 */
#include "store/postgres/postgres.h"

static bool has_stray_at(const char *rest)
{
    const char *last = strrchr(rest, '@');

    return last && rest + strcspn(rest, "@/?") != last;
}

/* Without its `@HOST`, a password stands where the port does. */
static bool has_numeric_ports(const PQconninfoOption *option)
{
    for (; option->keyword; option++)
        if (streq(option->keyword, "port") && option->val)
            return option->val[strspn(option->val, "0123456789,")] == '\0';
    return true;
}

bool store_url_is_sound(const char *url)
{
    const char *rest = after_prefix(url, "postgres://") ?: after_prefix(url, "postgresql://");
    PQconninfoOption *options = rest && !has_stray_at(rest) ? PQconninfoParse(url, NULL) : NULL;
    bool is_sound = options && has_numeric_ports(options);

    PQconninfoFree(options);
    return is_sound;
}
