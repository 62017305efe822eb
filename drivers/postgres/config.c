/* config.schema.json holds the file's shape. Here are its other rules. */
#include "driver.h"

#include "base/file.h"
#include "base/schema.h"
#include "base/yaml.h"
#include "wire/api.h"

enum {
    FILE_MAX_BYTES = 16 << 20
};

static bool violate(struct violation *violation, const char *pointer, const char *message)
{
    snprintf(violation->pointer, sizeof violation->pointer, "%s", pointer);
    snprintf(violation->message, sizeof violation->message, "%s", message);
    return false;
}

static bool add_form_url(json_t *config, struct violation *violation)
{
    const char *base = json_get_text(config, "formBase");
    AUTO_FREE char *url =
        xasprintf("%s%spostgres-database/1.0.0", base, base[strlen(base) - 1] == '/' ? "" : "/");

    json_object_set_new(config, "form", json_string(url));
    return is_form_url(str_of(url)) || violate(violation, "/formBase", "must be " FORM_URL_RULE);
}

static bool check_connections(const json_t *config, struct violation *violation)
{
    const char *name;
    json_t *server;

    json_object_foreach(json_object_get(config, "servers"), name, server) {
        /* libpq's own message may quote the password. */
        PQconninfoOption *options = PQconninfoParse(json_get_text(server, "connection"), NULL);
        AUTO_BUF pointer = {0};

        if (options) {
            PQconninfoFree(options);
            continue;
        }
        buf_puts(&pointer, "/servers");
        json_pointer_add(&pointer, str_of(name));
        buf_puts(&pointer, "/connection");
        return violate(violation, pointer.ptr,
                       "must be a postgres:// URL, with percent escapes in its password, or "
                       "libpq's keyword=value pairs");
    }
    return true;
}

json_t *config_read(const char *path, struct error *error)
{
    AUTO_BUF text = {.secret = true};

    if (file_read(&text, path, FILE_MAX_BYTES, error) < 0)
        return NULL;

    CLEANUP(yaml_free_pointer) struct yaml *yaml = yaml_parse(buf_str(&text), path, error);
    if (!yaml)
        return NULL;
    if (yaml_count(yaml) != 1) {
        error_set(error, "%s must hold one mapping, with formBase and servers", path);
        return NULL;
    }

    json_auto_t *definition = json_parse(DRIVER_FILE("config.schema.json"), 0, error);
    CLEANUP(schema_free_pointer) struct schema *schema = schema_compile(definition, error);
    json_t *config = yaml_document(yaml, 0);
    struct violation violation;

    if (schema_validate(schema, config, &violation) && add_form_url(config, &violation) &&
        check_connections(config, &violation))
        return json_incref(config);
    error_set(error, "%s:%d: %s %s", path, yaml_line(yaml, 0, violation.pointer),
              *violation.pointer ? violation.pointer : "the configuration", violation.message);
    return NULL;
}
