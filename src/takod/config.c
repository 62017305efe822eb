/* The command line. */
#include "takod/config.h"

#include "base/uri.h"
#include "takod/config_file.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>

#define DEFAULT_DATA "./data"
#define DEFAULT_LISTEN "127.0.0.1:8443"

enum {
    HTTPS_PORT = 443
};

/* Not every command takes those from OPTION_LISTEN on. */
enum option_id {
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_DATA,
    OPTION_STORE,
    OPTION_LISTEN,
    OPTION_GATEWAY,
    OPTION_ORIGIN,
    OPTION_CONFIG,
    OPTION_EXAMPLE_FORMS,
    OPTION_REVOCATIONS_FROM,
    OPTION_COUNT
};

static const struct option options[OPTION_COUNT + 1] = {
    [OPTION_HELP] = {.name = "help"},
    [OPTION_VERSION] = {.name = "version"},
    [OPTION_DATA] = {.name = "data", .has_arg = required_argument},
    [OPTION_STORE] = {.name = "store", .has_arg = required_argument},
    [OPTION_LISTEN] = {.name = "listen", .has_arg = required_argument},
    [OPTION_GATEWAY] = {.name = "gateway", .has_arg = required_argument},
    [OPTION_ORIGIN] = {.name = "origin", .has_arg = required_argument},
    [OPTION_CONFIG] = {.name = "config", .has_arg = required_argument},
    [OPTION_EXAMPLE_FORMS] = {.name = "example-forms"},
    [OPTION_REVOCATIONS_FROM] = {.name = "revocations-from", .has_arg = required_argument},
};

static const char *const command_names[] = {
    [COMMAND_ADMIN_TOKEN] = "admin-token",
    [COMMAND_REPLACE_KEYS] = "replace-keys",
    [COMMAND_BACKUP] = "backup",
    [COMMAND_RESTORE] = "restore",
    [COMMAND_CHECK] = "check",
    [COMMAND_MIGRATE] = "migrate",
    [COMMAND_HOMES] = "homes",
    [COMMAND_ABANDON_HOME] = "abandon-home",
    [COMMAND_ADOPT_HOME] = "adopt-home",
};

static const char *const operand_names[COMMAND_COUNT] = {
    [COMMAND_BACKUP] = "the backup's FILE",
    [COMMAND_RESTORE] = "the backup's FILE",
    [COMMAND_ABANDON_HOME] = "a HOME, as `takod homes` lists them",
};

static const char help[] =
    "Usage: takod [OPTION]...\n"
    "       takod COMMAND [--data DIR] [--store URL] [--config FILE] [ARGUMENT]\n"
    "\n"
    "Serves Takoform Host API v2 over HTTPS.\n"
    "\n"
    "Options:\n"
    "  --data DIR          folder for the store, keys and certificates (" DEFAULT_DATA ")\n"
    "  --store URL         a postgres:// database that nodes share (SQLite in DIR)\n"
    "  --listen ADDR:PORT  IP address and port; port 0 takes a free one (" DEFAULT_LISTEN ")\n"
    "  --gateway ADDR:PORT the same for applications (ADDR:443 if it may, else PORT + 1)\n"
    "  --origin URL        the URL that clients use (https://localhost:PORT)\n"
    "  --config FILE       limits, TLS, drivers and Offerings, in YAML or JSON\n"
    "  --example-forms     offer the specification's two example Forms\n"
    "  -h, --help          print this text\n"
    "  --version           print the version\n"
    "\n"
    "Commands:\n"
    "  backup FILE         write the store, keys and data to one private file, while serving\n"
    "  restore FILE        make a new or empty data folder from such a file\n"
    "    --revocations-from DIR|URL   the old Host's store (the one that was backed up)\n"
    "  check               look for damage in the store, keys and data, while serving\n"
    "  migrate             copy DIR's SQLite store into the empty database of --store\n"
    "  homes               list the nodes' folders that keep databases, Actors and blobs\n"
    "  abandon-home HOME   give up one that is lost, and its data\n"
    "  adopt-home          let DIR, an older copy of one that is lost, take its place\n"
    "  admin-token         issue a new token for the principal admin\n"
    "  replace-keys        make new keys for a store that has lost its own\n";

static bool lacks_operand(const struct config *config)
{
    return operand_names[config->command] && !config->operand;
}

static int read_operand(struct config *config, const char *word, struct error *error)
{
    int command = str_index(str_of(word), command_names, COUNT(command_names));

    if (lacks_operand(config) && *word && !streq(word, "-")) {
        config->operand = word;
        return 0;
    }
    if (config->command != COMMAND_SERVE)
        return error_set(error, "unexpected argument '%s'; see takod --help", word);
    if (command < 0)
        return error_set(error, "unknown command '%s'; see takod --help", word);
    config->command = command;
    return 0;
}

/* Sets `given` to each option's value, or for a switch to its name. */
static int read_arguments(struct config *config, const char *given[OPTION_COUNT], int argc,
                          char **argv, struct error *error)
{
    /* "-" keeps the arguments in order, and ":" leaves the messages to us. */
    optind = 0;
    for (int at = 1, id = 0, found; (found = getopt_long(argc, argv, "-:h", options, &id)) != -1;
         at = optind) {
        if (found == '?')
            return error_set(error, "unknown option '%s'; see takod --help", argv[at]);
        if (found == 1) {
            if (read_operand(config, optarg, error) < 0)
                return -1;
            continue;
        }
        if (found == 'h')
            id = OPTION_HELP;
        /* An option in a value's place means that the value was forgotten. */
        if (found == ':' || (options[id].has_arg && (!*optarg || after_prefix(optarg, "--"))))
            return error_set(error, "%.*s needs a value", (int)strcspn(argv[at], "="), argv[at]);
        given[id] = options[id].has_arg ? optarg : options[id].name;
    }
    for (; optind < argc; optind++)
        if (read_operand(config, argv[optind], error) < 0)
            return -1;
    return 0;
}

static int read_listen(struct sockaddr_storage *out, const char *option, const char *text,
                       struct error *error)
{
    struct sockaddr_in *ipv4 = (struct sockaddr_in *)out;
    struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)out;
    const char *colon = strrchr(text, ':');
    int64_t port;

    if (colon && str_to_uint(str_of(colon + 1), UINT16_MAX, &port)) {
        bool bracketed = text[0] == '[' && colon[-1] == ']';
        AUTO_FREE char *address = xstrndup(text + bracketed, colon - text - (bracketed ? 2 : 0));

        if (bracketed && inet_pton(AF_INET6, address, &ipv6->sin6_addr) == 1) {
            ipv6->sin6_family = AF_INET6;
            ipv6->sin6_port = htons(port);
            return 0;
        }
        if (!bracketed && inet_pton(AF_INET, address, &ipv4->sin_addr) == 1) {
            ipv4->sin_family = AF_INET;
            ipv4->sin_port = htons(port);
            return 0;
        }
    }
    return error_set(error,
                     "%s must be an IP address and a port up to 65535, such as "
                     "127.0.0.1:8443 or [::1]:8443, not '%s'",
                     option, text);
}

/* Writes it as browsers and URL libraries do: in lower case, and without the default port. */
static int read_origin(struct config *config, const char *text, struct error *error)
{
    AUTO_BUF origin = {0};
    int64_t port = HTTPS_PORT;
    struct in_addr address;
    struct uri uri;

    if (!uri_parse(&uri, str_of(text)) || !uri_is_https(&uri) || uri.userinfo.ptr ||
        uri.path.len > 1 || uri.query.ptr || uri.fragment.ptr)
        return error_set(error, "--origin must be https://HOST or https://HOST:PORT in ASCII, "
                                "without userinfo, path, query or fragment");
    if (uri.port.ptr && (!str_to_uint(uri.port, UINT16_MAX, &port) || port == 0))
        return error_set(error, "--origin must have a port from 1 to 65535, or none");

    char *host = pool_copy(&config->pool, uri.host.ptr, uri.host.len);
    for (char *c = host; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    buf_printf(&origin, "https://%s", host);
    if (port != HTTPS_PORT)
        buf_printf(&origin, ":%d", (int)port);

    if (*host == '[') {
        host[uri.host.len - 1] = '\0';
        host++;
    } else if (!is_dns_name(host) && inet_pton(AF_INET, host, &address) != 1) {
        return error_set(error, "--origin must have a DNS name or an IP address, not '%s'", host);
    }
    config->origin = pool_copy(&config->pool, origin.ptr, origin.len);
    config->origin_host = host;
    return 0;
}

/* The URL may hold a password, so no message quotes it. */
static int read_url(const char **out, struct config *config, enum option_id id, const char *url,
                    struct error *error)
{
    if (!store_url_is_sound(url))
        return error_set(error,
                         "--%s must be postgres://USER@HOST:PORT/DATABASE, with any special "
                         "character percent-encoded, and only libpq's parameters",
                         options[id].name);
    *out = store_url_take_password(&config->pool, url);
    return 0;
}

static int read_old_store(struct config *config, const char *text, struct error *error)
{
    config->revocations_from = text;
    if (!text || !(strstr(text, "://") || strstr(text, "password=")))
        return 0;
    return read_url(&config->revocations_from, config, OPTION_REVOCATIONS_FROM, text, error);
}

static int read_store(struct config *config, const char *url, struct error *error)
{
    if (!url && config->command >= COMMAND_MIGRATE)
        return error_set(error, "%s needs --store", command_names[config->command]);
    if (url && config->command == COMMAND_RESTORE)
        return error_set(error,
                         "restore does not take --store; restore to a folder, then migrate it");
    return url ? read_url(&config->settings.store_url, config, OPTION_STORE, url, error) : 0;
}

/* A backup and a check need the settings for S3. */
static bool takes(enum command command, enum option_id id)
{
    if (id == OPTION_REVOCATIONS_FROM)
        return command == COMMAND_RESTORE;
    return command == COMMAND_SERVE ||
           (id == OPTION_CONFIG && (command == COMMAND_BACKUP || command == COMMAND_CHECK));
}

/* By default a free port, on the API's address. */
static int read_peers(struct config *config, struct error *error)
{
    const char *text = json_get_text(json_object_get(config->document, "cluster"), "listen");

    if (text)
        return read_listen(&config->peers, "cluster.listen", text, error);
    config->peers = config->listen;
    ((struct sockaddr_in *)&config->peers)->sin_port = 0;
    return 0;
}

static int check_domain(const struct config *config, struct error *error)
{
    const char *domain = json_get_text(json_object_get(config->document, "gateway"), "domain");

    if (!config->origin_host || !is_in_domain(config->origin_host, domain))
        return 0;
    return error_set(error,
                     "--origin is within gateway.domain, %s, where the names and cookies are the "
                     "applications'; give one of them another domain",
                     domain);
}

static int load(struct config *config, int argc, char **argv, struct error *error)
{
    const char *given[OPTION_COUNT] = {0};

    if (read_arguments(config, given, argc, argv, error) < 0)
        return -1;
    if (given[OPTION_HELP] || given[OPTION_VERSION]) {
        fputs(given[OPTION_HELP] ? help : "takod " TAKO_VERSION "\n", stdout);
        return 1;
    }
    for (int id = OPTION_LISTEN; id < OPTION_COUNT; id++)
        if (given[id] && !takes(config->command, id))
            return error_set(error, "%s does not take --%s",
                             command_names[config->command] ?: "serving", options[id].name);
    if (lacks_operand(config))
        return error_set(error, "%s needs %s", command_names[config->command],
                         operand_names[config->command]);

    const char *listen = given[OPTION_LISTEN] ? given[OPTION_LISTEN] : DEFAULT_LISTEN;
    config->data_folder = given[OPTION_DATA] ? given[OPTION_DATA] : DEFAULT_DATA;
    config->example_forms = given[OPTION_EXAMPLE_FORMS] != NULL;
    if (read_listen(&config->listen, "--listen", listen, error) < 0 ||
        (given[OPTION_GATEWAY] &&
         read_listen(&config->gateway, "--gateway", given[OPTION_GATEWAY], error) < 0) ||
        (given[OPTION_ORIGIN] && read_origin(config, given[OPTION_ORIGIN], error) < 0))
        return -1;
    if (config_read_file(config, given[OPTION_CONFIG], error) < 0 ||
        read_peers(config, error) < 0 || check_domain(config, error) < 0 ||
        read_old_store(config, given[OPTION_REVOCATIONS_FROM], error) < 0)
        return -1;
    return read_store(config, given[OPTION_STORE], error);
}

int config_load(struct config *out, int argc, char **argv, struct error *error)
{
    struct config config = {0};
    int result = load(&config, argc, argv, error);

    if (result == 0)
        *out = config;
    else
        config_free(&config);
    return result;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->driver_count; i++)
        free((void *)config->drivers[i].command);
    free(config->drivers);
    json_decref(config->settings.offerings);
    json_decref(config->document);
    pool_free(&config->pool);
    *config = (struct config){0};
}
