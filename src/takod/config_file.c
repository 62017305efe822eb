/* config.schema.json holds the file's shape, ranges and defaults. Here are its other rules. */
#include "takod/config_file.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/schema.h"
#include "base/uri.h"
#include "base/yaml.h"
#include "net/address.h"
#include "net/dns.h"
#include "targets/download.h"
#include "wire/api.h"

#include <assert.h>
#include <unistd.h>

enum {
    FILE_MAX_BYTES = 16 << 20,
    MAX_SECRET_BYTES = 4096
};

#define SECRET_VARIABLE "TAKO_S3_SECRET_KEY"
#define NETWORK_RULE "must be an IP address, or a network such as 10.0.0.0/8"

struct source {
    const char *path;
    const struct yaml *yaml;
    json_t *root; /* valid, and with its defaults */
    struct config *config;
    struct error *error;
};

static int refuse(const struct source *source, const char *pointer, const char *message)
{
    AUTO_BUF quoted = {0};

    /* An unknown key is in the pointer, and may hold control characters. */
    yaml_write_quoted(&quoted, str_of(*pointer ? pointer : "the configuration"));
    return error_set(source->error, "%s:%d: %.*s %s", source->path,
                     yaml_line(source->yaml, 0, pointer), (int)quoted.len - 2, quoted.ptr + 1,
                     message);
}

static int refuse_offering(const struct source *source, size_t index, const char *key,
                           const char *message)
{
    AUTO_FREE char *pointer = xasprintf("/offerings/%zu/%s", index, key);

    return refuse(source, pointer, message);
}

/* A known key with nothing after it, or a section with nothing in it, is as good as absent. */
static void drop_blanks(json_t *value, const json_t *schema)
{
    const char *key;
    json_t *child;
    size_t i;

    json_object_foreach(json_object_get(schema, "properties"), key, child) {
        json_t *member = json_object_get(value, key);

        drop_blanks(member, child);
        if (json_is_null(member) || (json_is_object(member) && json_object_size(member) == 0 &&
                                     json_object_get(child, "properties")))
            json_object_del(value, key);
    }
    json_array_foreach(value, i, child)
        drop_blanks(child, json_object_get(schema, "items"));
}

static int validate(struct source *source, json_t *document)
{
    struct str text = embedded_find(host_files, "src/takod/config.schema.json");
    json_auto_t *definition = json_parse(text, 0, source->error);
    CLEANUP(schema_free_pointer) struct schema *schema = schema_compile(definition, source->error);
    struct violation violation;

    assert(schema);
    drop_blanks(document, definition);
    if (!schema_validate(schema, document, &violation))
        return refuse(source, violation.pointer, violation.message);
    source->root = schema_with_defaults(schema, document);
    return 0;
}

static int64_t integer_at(const json_t *value, const char *pointer)
{
    return json_int(json_pointer_get(value, pointer));
}

static struct settings settings_of(const json_t *root)
{
    return (struct settings){
        .max_request_bytes = integer_at(root, "/limits/maxRequestBytes"),
        .max_page_size = integer_at(root, "/limits/maxPageSize"),
        .max_connections = integer_at(root, "/limits/maxConnections"),
        .max_unfinished_operations = integer_at(root, "/limits/maxUnfinishedOperations"),
        .replay_window_seconds = integer_at(root, "/limits/replayWindowSeconds"),
        .private_input_seconds = integer_at(root, "/limits/privateInputSeconds"),
        .cursor_seconds = integer_at(root, "/limits/cursorSeconds"),
        .idle_seconds = integer_at(root, "/limits/idleSeconds"),
        .drain_seconds = integer_at(root, "/limits/drainSeconds"),
        .lease_seconds = integer_at(root, "/cluster/leaseSeconds"),
        .observation_interval_seconds = integer_at(root, "/observation/intervalSeconds"),
        .observations_per_second = integer_at(root, "/observation/perSecond"),
        .offerings = json_incref(json_object_get(root, "offerings")),
    };
}

/* The string at `pointer`, kept with the configuration. */
static const char *text_at(const struct source *source, const char *pointer)
{
    struct str text = json_str(json_pointer_get(source->root, pointer));

    if (strlen(text.ptr) == text.len)
        return pool_copy(&source->config->pool, text.ptr, text.len);
    refuse(source, pointer, "may not hold NUL");
    return NULL;
}

/* `path`, starting from the file's folder if it is relative. */
static const char *beside_file(const struct source *source, const char *path)
{
    const char *slash = strrchr(source->path, '/');

    if (!path || !slash || *path == '/')
        return path;
    return pool_printf(&source->config->pool, "%.*s/%s", (int)(slash - source->path), source->path,
                       path);
}

/* The same for a command's first word, which without a slash is looked up in PATH. */
static const char *program_beside_file(const struct source *source, const char *word)
{
    return strchr(word, '/') ? beside_file(source, word) : word;
}

static int read_tls(const struct source *source)
{
    struct config *config = source->config;

    if (!json_object_get(source->root, "tls"))
        return 0;
    config->tls_certificate = beside_file(source, text_at(source, "/tls/certificate"));
    config->tls_key = beside_file(source, text_at(source, "/tls/key"));
    return config->tls_certificate && config->tls_key ? 0 : -1;
}

/* Refuses the first string of an array that is not `valid`. */
static int check_each(const struct source *source, const char *array, bool (*valid)(const char *),
                      const char *rule)
{
    for (size_t i = 0; i < json_array_size(json_pointer_get(source->root, array)); i++) {
        AUTO_FREE char *pointer = xasprintf("%s/%zu", array, i);
        const char *text = text_at(source, pointer);

        if (!text)
            return -1;
        if (!valid(text))
            return refuse(source, pointer, rule);
    }
    return 0;
}

/* Makes a path of the document hold from the working folder. */
static int resolve_path(const struct source *source, const char *section, const char *key)
{
    json_t *parent = json_object_get(source->root, section);
    AUTO_FREE char *pointer = xasprintf("/%s/%s", section, key);

    if (!json_object_get(parent, key))
        return 0;
    const char *path = beside_file(source, text_at(source, pointer));
    return path ? json_object_set_new(parent, key, json_string_nocheck(path)) : -1;
}

/* The same for one that must be there from the start. */
static int resolve_file(const struct source *source, const char *section, const char *key)
{
    AUTO_FREE char *pointer = xasprintf("/%s/%s", section, key);

    if (resolve_path(source, section, key) < 0)
        return -1;
    const char *path = json_string_value(json_pointer_get(source->root, pointer));
    if (path && access(path, R_OK) < 0)
        return refuse(source, pointer, "must name a file that can be read");
    return 0;
}

static int read_artifacts(const struct source *source)
{
    if (check_each(source, "/artifacts/origins", is_https_origin,
                   "must be https://HOST or https://HOST:PORT") < 0 ||
        check_each(source, "/artifacts/networks", is_network, NETWORK_RULE) < 0)
        return -1;
    return resolve_file(source, "artifacts", "caFile");
}

static int read_applications(const struct source *source)
{
    const json_t *gateway = json_object_get(source->root, "gateway");
    const char *domain = json_get_text(gateway, "domain");

    if (!domain || !is_dns_name(domain) || !strchr(domain, '.'))
        return refuse(source, "/gateway/domain",
                      "must be a DNS name in lower case, such as apps.example.com");
    if (!json_object_get(gateway, "certificate") != !json_object_get(gateway, "key"))
        return refuse(source, "/gateway", "needs both certificate and key, or neither");
    if (resolve_file(source, "gateway", "certificate") < 0 ||
        resolve_file(source, "gateway", "key") < 0 ||
        resolve_file(source, "workers", "caFile") < 0 ||
        resolve_path(source, "workers", "workerd") < 0)
        return -1;
    return check_each(source, "/workers/allowNetworks", is_network, NETWORK_RULE);
}

static int read_cluster(const struct source *source)
{
    const json_t *address = json_pointer_get(source->root, "/cluster/address");
    AUTO_FREE char *text = xasprintf("node://%s", json_string_value(address) ?: "");
    struct uri uri;
    int64_t port;

    if (!address || (uri_parse(&uri, str_of(text)) && uri.host.len &&
                     !strpbrk(uri.host.ptr, "/?#") && !uri.userinfo.ptr &&
                     (!uri.port.ptr || (str_to_uint(uri.port, UINT16_MAX, &port) && port))))
        return 0;
    return refuse(source, "/cluster/address", "must be HOST or HOST:PORT, such as 10.0.0.5:7443");
}

/* Drivers would inherit the variable, so it is taken out of the environment. */
static int read_s3_secret(const struct source *source, const char *file)
{
    AUTO_BUF content = {.secret = true};

    if (!file)
        buf_puts(&content, getenv(SECRET_VARIABLE) ?: "");
    else if (file_read(&content, file, MAX_SECRET_BYTES, source->error) < 0)
        return -1;

    const char *text = buf_str(&content).ptr;
    text = after_prefix(text, BOM) ?: text;
    text += strspn(text, " \t\r\n");
    size_t len = strcspn(text, " \t\r\n");
    if (!len || text + len + strspn(text + len, " \t\r\n") != buf_str(&content).ptr + content.len)
        return refuse(source, file ? "/s3/secretKeyFile" : "/s3",
                      file ? "must name a file in UTF-8 that holds only the secret key"
                           : "needs secretKeyFile, or the secret key in " SECRET_VARIABLE);
    source->config->s3.secret_key = pool_copy(&source->config->pool, text, len);
    return unsetenv(SECRET_VARIABLE);
}

static int read_s3(const struct source *source)
{
    const json_t *section = json_object_get(source->root, "s3");
    struct s3_options *s3 = &source->config->s3;
    const char *url = json_get_text(section, "url");

    if (!section)
        return 0;
    if (!url || !is_s3_url(url))
        return refuse(source, "/s3/url",
                      "must be a bucket's URL, such as https://s3.example.com/BUCKET/PREFIX, whose "
                      "path has only letters, digits, '-', '_' and '.'");
    if (resolve_file(source, "s3", "caFile") < 0 || resolve_file(source, "s3", "secretKeyFile") < 0)
        return -1;
    s3->url = pool_copy(&source->config->pool, url, strlen(url) - (url[strlen(url) - 1] == '/'));
    s3->region = json_get_text(section, "region");
    s3->access_key_id = json_get_text(section, "accessKeyId");
    s3->ca_file = json_get_text(section, "caFile");
    return read_s3_secret(source, json_get_text(section, "secretKeyFile"));
}

static bool is_word(const char *text)
{
    return *text != '\0';
}

static int read_domains(const struct source *source)
{
    const json_t *resolver = json_pointer_get(source->root, "/gateway/resolver");
    const json_t *acme = json_object_get(source->root, "acme");
    struct uri uri;

    if (resolver && !resolver_parse(&(struct sockaddr_in){0}, json_str(resolver)))
        return refuse(source, "/gateway/resolver",
                      "must be an IPv4 address, with or without :PORT");
    if (acme &&
        !(uri_parse(&uri, json_str(json_object_get(acme, "directory"))) && uri_is_https(&uri)))
        return refuse(source, "/acme/directory", "must be the https URL of a CA's ACME directory");
    if (acme && !json_is_true(json_object_get(acme, "acceptTerms")))
        return refuse(source, "/acme",
                      "needs `acceptTerms: true`, by which you accept that CA's terms of service");
    if (check_each(source, "/acme/command", is_word, "may not be empty") < 0)
        return -1;

    json_t *command = json_object_get(acme, "command");
    const char *program = json_string_value(json_array_get(command, 0));
    if (program)
        json_array_set_new(command, 0, json_string_nocheck(program_beside_file(source, program)));
    return resolve_file(source, "gateway", "certificates");
}

static int read_driver(const struct source *source, size_t index, const json_t *driver)
{
    size_t count = json_array_size(json_object_get(driver, "command"));
    const char **command = xcalloc(count + 1, sizeof *command);

    source->config->drivers[index] =
        (struct driver_options){.command = command,
                                .timeout_seconds = (int)integer_at(driver, "/timeoutSeconds"),
                                .concurrency = (int)integer_at(driver, "/concurrency")};
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *pointer = xasprintf("/drivers/%zu/command/%zu", index, i);

        command[i] = text_at(source, pointer);
        if (!command[i])
            return -1;
        if (!*command[0])
            return refuse(source, pointer, "must name an executable");
    }
    command[0] = program_beside_file(source, command[0]);
    return 0;
}

static int read_drivers(const struct source *source)
{
    const json_t *drivers = json_object_get(source->root, "drivers");
    struct config *config = source->config;

    config->driver_count = json_array_size(drivers);
    config->drivers = xcalloc(config->driver_count, sizeof *config->drivers);
    for (size_t i = 0; i < config->driver_count; i++)
        if (read_driver(source, i, json_array_get(drivers, i)) < 0)
            return -1;
    return 0;
}

static int read_offering(const struct source *source, size_t index, json_t *offering, json_t *seen)
{
    struct str id = json_str(json_object_get(offering, "id"));
    struct str form = json_str(json_object_get(offering, "form"));
    struct str terms = json_str(json_object_get(offering, "termsUrl"));
    struct uri uri;

    if (!is_name(id))
        return refuse_offering(source, index, "id", "must be " NAME_RULE);
    if (!is_form_url(form))
        return refuse_offering(source, index, "form", "must be " FORM_URL_RULE);
    if (terms.ptr && !(uri_parse(&uri, terms) && uri_is_https(&uri) && !uri.userinfo.ptr))
        return refuse_offering(source, index, "termsUrl",
                               "must be an absolute https URL in ASCII, without userinfo");

    AUTO_FREE char *identity = xasprintf("%s %s", id.ptr, form.ptr);
    if (json_object_get(seen, identity))
        return refuse_offering(source, index, "id",
                               "is a duplicate: an earlier Offering of this Form has the same id");
    json_object_set_new(seen, identity, json_true());
    if (!json_object_get(offering, "label"))
        json_object_set_new(offering, "label", json_string(id.ptr));
    return 0;
}

static int read_offerings(const struct source *source)
{
    json_auto_t *seen = json_object();
    json_t *offering;
    size_t i;

    json_array_foreach(source->config->settings.offerings, i, offering)
        if (read_offering(source, i, offering, seen) < 0)
            return -1;
    return 0;
}

static struct yaml *parse_file(const char *path, struct error *error)
{
    AUTO_BUF text = {0};

    if (path && file_read(&text, path, FILE_MAX_BYTES, error) < 0)
        return NULL;
    return yaml_parse(buf_str(&text), path ? path : "", error);
}

int config_read_file(struct config *config, const char *path, struct error *error)
{
    CLEANUP(yaml_free_pointer) struct yaml *yaml = parse_file(path, error);
    struct source source = {.path = path, .yaml = yaml, .config = config, .error = error};
    json_auto_t *empty = json_object();

    if (!yaml)
        return -1;
    if (yaml_count(yaml) > 1)
        return error_set(error, "%s:%d: a second document; the configuration is one mapping", path,
                         yaml_line(yaml, 1, ""));
    if (validate(&source, yaml_count(yaml) ? yaml_document(yaml, 0) : empty) < 0)
        return -1;

    config->document = source.root;
    config->settings = settings_of(source.root);
    if (read_tls(&source) < 0 || read_applications(&source) < 0 || read_domains(&source) < 0 ||
        read_artifacts(&source) < 0 || read_cluster(&source) < 0 || read_s3(&source) < 0 ||
        read_drivers(&source) < 0)
        return -1;
    return read_offerings(&source);
}
