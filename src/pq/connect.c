#include "pq/connect.h"

#include "base/uri.h"

#include <assert.h>

enum {
    MAX_PARAMETERS = 16
};

#define ADVICE                                                                                     \
    " (a server that is not on this machine is verified: name its CA with sslrootcert=FILE, or "   \
    "choose another sslmode)"

const char *pq_option(const PQconninfoOption *options, const char *key)
{
    for (; options && options->keyword; options++)
        if (streq(options->keyword, key) && options->val && *options->val)
            return options->val;
    return NULL;
}

static bool is_local(const char *host)
{
    return !*host || *host == '/' || *host == '@' || is_loopback(host);
}

bool pq_are_local(const char *hosts)
{
    AUTO_FREE char *copy = xstrdup(hosts ?: "");

    for (char *rest = copy; rest;)
        if (!is_local(strsep(&rest, ",")))
            return false;
    return true;
}

struct parameters {
    const char *keys[MAX_PARAMETERS], *values[MAX_PARAMETERS];
};

/* The last entry for a key wins. */
static struct parameters with(const char *const *keys, const char *const *values, const char *key,
                              const char *value)
{
    struct parameters all = {0};
    size_t count = 0;

    for (; keys[count]; count++) {
        assert(count + 2 < MAX_PARAMETERS);
        all.keys[count] = keys[count];
        all.values[count] = values[count];
    }
    all.keys[count] = key;
    all.values[count] = value;
    return all;
}

/*
 * What the URL, a service file and the environment come to. libpq tells that only of a connection,
 * so this makes one with an invalid option, which fails before it looks for any server.
 */
static PQconninfoOption *effective_options(const char *const *keys, const char *const *values)
{
    struct parameters invalid = with(keys, values, "target_session_attrs", "-");
    PGconn *conn = PQconnectStartParams(invalid.keys, invalid.values, true);
    PQconninfoOption *options = PQconninfo(conn);

    PQfinish(conn);
    return options;
}

static bool must_verify(const char *url, const char *const *keys, const char *const *values)
{
    AUTO_PQ_OPTIONS *given = PQconninfoParse(url, NULL);
    AUTO_PQ_OPTIONS *options = effective_options(keys, values);

    if (pq_option(given, "sslmode") || getenv("PGSSLMODE") ||
        !streq(pq_option(options, "sslmode") ?: "prefer", "prefer"))
        return false;
    return !options || !pq_are_local(pq_option(options, "host")) ||
           !pq_are_local(pq_option(options, "hostaddr"));
}

PGconn *pq_connect(const char *url, const char *const *keys, const char *const *values,
                   struct error *error)
{
    bool verifies = must_verify(url, keys, values);
    struct parameters all = with(keys, values, "sslmode", verifies ? "verify-full" : NULL);
    PGconn *conn = PQconnectdbParams(all.keys, all.values, true);

    if (PQstatus(conn) == CONNECTION_OK)
        return conn;
    const char *cause = PQerrorMessage(conn);
    size_t line = strcspn(cause, "\n");
    bool is_tls = strstr(cause, "SSL") || strstr(cause, "certificate");
    error_set(error, "%.*s%s%s", (int)line, cause, verifies && is_tls ? ADVICE : "", cause + line);
    PQfinish(conn);
    return NULL;
}
