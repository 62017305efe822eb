#include "cli/app/config.h"

#include "base/file.h"
#include "cli/app/app.h"
#include "cli/app/retries.h"

#include <errno.h>

enum {
    MAX_CONFIG_BYTES = 1 << 20,
    MAX_BINDING_BYTES = 64,
};

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

int config_fault(const struct config *config, const char *pointer, const char *format, ...)
{
    va_list args;

    va_start(args, format);

    AUTO_FREE char *cause = xvasprintf(format, args);

    va_end(args);
    return error_set(&config->session->error, "%s:%d: %s", config->file.name,
                     yaml_line(config->file.yaml, 0, pointer), cause);
}

/* `DB` and `[DB]` stand for `{DB: {}}`, and so does `{DB: }`. */
static void lengthen_mapping(json_t *root, const char *key)
{
    json_t *given = json_object_get(root, key), *item;
    json_auto_t *mapping = json_is_object(given) ? json_incref(given) : json_object();
    const char *name;
    size_t i;

    json_array_foreach(given, i, item)
        if (json_object_set_new(mapping, json_string_value(item), json_object()) < 0)
            return;
    json_object_foreach(mapping, name, item) {
        if (json_is_null(item))
            json_object_set_new(mapping, name, json_object());
        else if (json_is_true(json_object_get(item, "consume")))
            json_object_set_new(item, "consume", json_object());
    }
    if (json_is_array(given))
        json_object_set(root, key, mapping);
}

/* A key with nothing after it is as good as absent, at any depth. */
static void drop_blanks(json_t *mapping, const json_t *vars)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(mapping, next, key, value)
    {
        if (json_is_null(value))
            json_object_del(mapping, key);
        else if (value != vars)
            drop_blanks(value, vars);
    }
}

static void lengthen(json_t *root)
{
    static const char *const lists[] = {"secrets", "kv",    "sqlite", "buckets",
                                        "queues",  "crons", "domains"};
    static const char *const mappings[] = {"sqlite", "queues"};
    json_t *value;

    for (size_t i = 0; i < COUNT(lists); i++)
        if (json_is_string(value = json_object_get(root, lists[i])))
            json_object_set_new(root, lists[i], json_pack("[O]", value));
    for (size_t i = 0; i < COUNT(mappings); i++)
        lengthen_mapping(root, mappings[i]);
    drop_blanks(root, json_object_get(root, "vars"));
    if (json_is_string(value = json_object_get(root, "assets")))
        json_object_set_new(root, "assets", json_pack("{sO}", "directory", value));
}

/* No path, command or name can hold one, and a var can. */
static bool holds_nul(json_t *value, const json_t *vars)
{
    const char *key;
    json_t *child;
    size_t i;

    json_object_foreach(value, key, child)
        if (child != vars && holds_nul(child, vars))
            return true;
    json_array_foreach(value, i, child)
        if (holds_nul(child, vars))
            return true;
    return json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value);
}

static int validate(struct config *config)
{
    struct error *error = &config->session->error;
    struct str text = embedded_find(app_files, "src/cli/app/config.schema.json");
    CLEANUP(schema_free_pointer) struct schema *schema = schema_built_in(text);
    json_auto_t *root = json_deep_copy(yaml_document(config->file.yaml, 0));
    struct violation violation;

    lengthen(root);
    if (!schema_validate(schema, root, &violation))
        return config_fault(config, violation.pointer, "%s %s",
                            *violation.pointer ? violation.pointer : "the file", violation.message);
    if (holds_nul(root, json_object_get(root, "vars")))
        return error_set(error, "%s: only a var may hold a NUL character", config->file.name);
    config->root = schema_with_defaults(schema, root);
    return 0;
}

static json_t *pointer_to(const char *key, const char *name, size_t index)
{
    AUTO_BUF pointer = {0};

    buf_printf(&pointer, "/%s", key);
    if (name)
        json_pointer_add(&pointer, str_of(name));
    else
        buf_printf(&pointer, "/%zu", index);
    return json_string(pointer.ptr);
}

json_t *config_names(const struct config *config, const char *key)
{
    json_t *names = json_object(), *given = json_object_get(config->root, key), *item;
    const char *name;
    size_t i;

    json_object_foreach(given, name, item)
        json_object_set_new(names, name, pointer_to(key, name, 0));
    json_array_foreach(given, i, item)
        json_object_set_new(names, json_string_value(item), pointer_to(key, NULL, i));
    return names;
}

json_t *config_consumer(const struct config *config, const char *binding)
{
    json_t *queue = json_object_get(json_object_get(config->root, "queues"), binding);
    json_t *given = json_object_get(queue, "consume");
    json_t *consume = json_is_object(given) ? json_copy(given) : NULL;
    const json_t *dead = json_object_get(given, "deadLetterQueue");

    if (!consume)
        return NULL;
    retries_choose(consume, queue);
    json_object_set_new(consume, "queue", json_string(binding));
    if (json_is_true(dead))
        json_object_set_new(consume, "deadLetterQueue", json_sprintf("%s_DEAD", binding));
    else if (json_is_false(dead))
        json_object_del(consume, "deadLetterQueue");
    return consume;
}

static bool is_binding(const char *name)
{
    size_t len = strlen(name);

    return len && len <= MAX_BINDING_BYTES && strspn(name, WORD_CHARACTERS) == len &&
           !strchr("0123456789", *name);
}

/* `env` has the key that uses each name so far. `data` has the binding behind each Resource. */
static int check_names(const struct config *config, const char *key, json_t *env, json_t *data)
{
    json_auto_t *names = config_names(config, key);
    struct app app = {.session = config->session, .name = config->name};
    const char *name;
    json_t *place;

    json_object_foreach(names, name, place) {
        const char *pointer = json_string_value(place), *other = json_get_text(env, name);

        if (!streq(key, "vars") && !is_binding(name))
            return config_fault(config, pointer,
                                "%s: \"%.80s\" must be at most 64 letters, digits or '_', and not "
                                "start with a digit",
                                key, name);
        if (streq(name, ATTACHMENTS_VAR))
            return config_fault(config, pointer, "the var %s is tako's own", name);
        if (other)
            return config_fault(config, pointer, "env.%s is in both %s and %s", name, other, key);
        json_object_set_new(env, name, json_string(key));
        if (!data)
            continue;
        if ((other = json_get_text(data, app_data_name(&app, name))))
            return config_fault(config, pointer, "%s and %s would both be stored as %s", other,
                                name, app_data_name(&app, name));
        json_object_set_new(data, app_data_name(&app, name), json_string(name));
    }
    return 0;
}

static int check_env(const struct config *config)
{
    static const char *const others[] = {"vars", "secrets", "services"};
    json_auto_t *env = json_object(), *data = json_object();

    for (size_t i = 0; i < COUNT(others); i++)
        if (check_names(config, others[i], env, NULL) < 0)
            return -1;
    for (const struct data_kind *kind = data_kinds; kind->key; kind++)
        if (check_names(config, kind->key, env, data) < 0)
            return -1;
    return 0;
}

static int check_static(const struct config *config)
{
    static const char *const allowed[] = {"name", "build", "assets", "domains"};
    const char *key;
    json_t *value;

    if (!json_object_get(config->root, "assets"))
        return config_fault(config, "",
                            "an app needs `main` (its code), `assets` (its files), or both");
    if (json_is_true(json_pointer_get(config->root, "/assets/runWorkerFirst")))
        return config_fault(config, "/assets/runWorkerFirst", "runWorkerFirst needs `main`");
    json_object_foreach(config->root, key, value) {
        AUTO_FREE char *pointer = xasprintf("/%s", key);

        if (str_index(str_of(key), allowed, COUNT(allowed)) < 0 &&
            json_object_size(value) + json_array_size(value) > 0)
            return config_fault(config, pointer, "%s is for code, and there is no `main`", key);
    }
    return 0;
}

static int parse(struct config *config)
{
    struct session *session = config->session;
    const char *path = config->file.name;
    AUTO_BUF text = {0};

    if (file_read(&text, path, MAX_CONFIG_BYTES, &session->error) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            return -1;

        AUTO_FREE char *misnamed = path_from(config->file.folder, "tako.yml");

        if (path_exists(misnamed))
            return hint(session, "rename %s to " CONFIG_FILE, misnamed);
        return hint(session,
                    "give the folder that has the app's " CONFIG_FILE "; `tako init` writes one");
    }
    if (!(config->file.yaml = yaml_parse(buf_str(&text), path, &session->error)))
        return strstr(session->error.message, "alias")
                   ? hint(session, "a cron that starts with * needs quotes around it")
                   : -1;
    if (yaml_count(config->file.yaml) == 1)
        return 0;
    if (yaml_count(config->file.yaml) == 0)
        return error_set(&session->error, "%s is empty; it needs `name`, and `main` or `assets`",
                         path);
    return error_set(&session->error, "%s:%d: a second document starts; the file describes one app",
                     path, yaml_line(config->file.yaml, 1, ""));
}

int config_read(struct config *config, struct session *session, const char *folder)
{
    bool is_file = streq(basename(folder), CONFIG_FILE) && !is_folder(folder);
    AUTO_FREE char *real_folder = is_file ? folder_of(folder) : xstrdup(*folder ? folder : ".");
    AUTO_FREE char *path = path_from(real_folder, CONFIG_FILE);

    *config = (struct config){.session = session,
                              .file.name = session_keep(session, path),
                              .file.folder = session_keep(session, real_folder)};
    if (parse(config) < 0 || validate(config) < 0)
        return -1;
    config->name = session_keep(session, json_get_text(config->root, "name"));
    if (!is_app_name(str_of(config->name)))
        return config_fault(config, "/name", "name must be " APP_NAME_RULE);
    if (!json_object_get(config->root, "main") && check_static(config) < 0)
        return -1;
    return check_env(config);
}

void config_free(struct config *config)
{
    yaml_free(config->file.yaml);
    json_decref(config->root);
}
