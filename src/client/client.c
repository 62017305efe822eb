#include "client/client.h"

#include "base/uri.h"
#include "client/journal.h"

#include <ctype.h>
#include <errno.h>
#include <sodium.h>
#include <unistd.h>

enum {
    DEFAULT_IN_FLIGHT = 64,
    DEFAULT_TIMEOUT_MS = 60000,
    DEFAULT_RETRY_MS = 30000,
    HTTPS_PORT = 443,
};

char *origin_of(const char *url)
{
    struct buf origin = {0};
    struct uri uri;
    int64_t port = HTTPS_PORT;

    if (!uri_parse(&uri, str_of(url)) || !uri_is_https(&uri) || uri.userinfo.ptr ||
        (uri.port.len && !str_to_uint(uri.port, UINT16_MAX, &port)))
        return NULL;
    buf_puts(&origin, "https://");
    for (size_t i = 0; i < uri.host.len; i++)
        buf_putc(&origin, (char)tolower((unsigned char)uri.host.ptr[i]));
    if (port != HTTPS_PORT)
        buf_printf(&origin, ":%d", (int)port);
    return buf_take(&origin);
}

static bool is_origin(const char *host)
{
    AUTO_FREE char *origin = host ? origin_of(host) : NULL;
    struct uri uri;

    return origin && uri_parse(&uri, str_of(host)) && uri.path.len <= 1 && !uri.query.ptr &&
           !uri.fragment.ptr;
}

static int check_options(const tako_client_options *options, tako_error *error)
{
    if (check_version(options->version, error) < 0)
        return TAKO_EINVALID;
    /* The text is not quoted: it may hold a password. */
    if (!is_origin(options->host))
        return fail(error, TAKO_EINVALID,
                    "the Host must be given as https://NAME or https://NAME:PORT, and no more");
    for (const char *c = options->token; c && *c; c++)
        if (*c < ' ' || *c > '~')
            return fail(error, TAKO_EINVALID, "the token must be one line of printable ASCII");
    if (options->ca_file && access(options->ca_file, R_OK) < 0)
        return fail(error, TAKO_EINVALID, "cannot read the CA file %s: %s", options->ca_file,
                    strerror(errno));
    return 0;
}

int tako_client_new(tako_client **out, const tako_client_options *options, tako_error *error)
{
    if (check_options(options, error) < 0)
        return TAKO_EINVALID;
    if (sodium_init() < 0 || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail(error, TAKO_EUNAVAILABLE, "cannot start libsodium and libcurl");

    tako_client *client = xcalloc(1, sizeof *client);
    const char *token = options->token;

    client->origin = origin_of(options->host);
    if (token && *token)
        client->authorization =
            xasprintf("Authorization: %s%s", strchr(token, ' ') ? "" : "Bearer ", token);
    client->ca_file = options->ca_file ? xstrdup(options->ca_file) : NULL;
    client->max_in_flight = options->max_in_flight ? options->max_in_flight : DEFAULT_IN_FLIGHT;
    client->timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    client->retry_ms = options->retry_ms ? options->retry_ms : DEFAULT_RETRY_MS;
    client->spare = xcalloc(client->max_in_flight, sizeof(CURL *));
    TAILQ_INIT(&client->queued);
    TAILQ_INIT(&client->flying);
    STAILQ_INIT(&client->unrecorded);
    client->multi = curl_multi_init();
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)client->max_in_flight);
    *out = client;
    return 0;
}

void tako_client_free(tako_client *client)
{
    if (!client)
        return;
    tako_client_cancel(client);
    tako_client_run(client);
    journal_close(client->journal);
    while (client->spare_count)
        curl_easy_cleanup(client->spare[--client->spare_count]);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    json_decref(client->discovery.json);
    json_decref(client->caller);
    free(client->spare);
    free(client->timers);
    free(client->ca_file);
    free_wiped(client->authorization);
    free(client->origin);
    free(client);
}

const char *tako_client_origin(const tako_client *client)
{
    return client->origin;
}

void tako_client_cancel(tako_client *client)
{
    client->cancelled = true;
    curl_multi_wakeup(client->multi);
}
