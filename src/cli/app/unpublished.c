/* What is for the Host alone stays unpublished, even under `assets: .`. */
#include "cli/app/code.h"
#include "cli/form/files.h"
#include "cli/output.h"

#define PACKAGES "node_modules"

enum {
    MAX_NAMES_SHOWN = 8
};

/* The real path of the assets folder with a slash after it, to be freed; or NULL. */
static char *assets_root(const struct config *config)
{
    const char *given = tako_json_text(config->root, "/assets/directory");
    AUTO_FREE char *folder = given ? path_from(config->file.folder, given) : NULL;
    AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;

    return real ? xasprintf("%s/", real) : NULL;
}

static bool is_under(const char *root, const struct config *config, const char *path)
{
    AUTO_FREE char *whole = path_from(config->file.folder, path);
    AUTO_FREE char *real = realpath(whole, NULL);

    return real && after_prefix(real, root);
}

/* Adds the node_modules of each folder on the way to the file. */
static void add_packages(json_t *names, const char *file)
{
    for (const char *name = file; name; name = strchr(name, '/')) {
        name += *name == '/';

        AUTO_FREE char *path = xasprintf("%.*s" PACKAGES, (int)(name - file), file);

        json_object_set_nocheck(names, path, json_null());
    }
}

/*
 * As keys, the paths from the app's folder of the code that lies among the assets. An assets folder
 * that does not hold `main` was made for the browser, so all in it is meant to be public.
 */
static json_t *private_code(const struct config *config, const struct code *code)
{
    AUTO_FREE char *root = assets_root(config);
    const char *entry = json_get_text(config->root, "main"), *name;
    json_auto_t *names = json_object();
    json_t *found = json_object(), *path;
    size_t i;

    if (!root || !is_under(root, config, entry ?: CONFIG_FILE))
        return found;
    json_object_set(names, PACKAGES, json_null());
    json_array_foreach(code->paths, i, path) {
        add_packages(names, json_string_value(path));
        json_object_set_nocheck(names, json_string_value(path), json_null());
    }
    json_object_foreach(names, name, path)
        if (is_under(root, config, name))
            json_object_set_nocheck(found, name, json_null());
    return found;
}

static void add_path(json_t *paths, const struct config *config, const char *path)
{
    AUTO_FREE char *whole = path ? path_from(config->file.folder, path) : NULL;

    if (whole)
        json_array_append_new(paths, json_string_nocheck(whole));
}

json_t *unpublished_paths(const struct config *config, const struct code *code)
{
    json_auto_t *names = private_code(config, code);
    json_t *paths = json_array(), *value;
    const char *name;

    add_path(paths, config, CONFIG_FILE);
    json_object_foreach(names, name, value)
        add_path(paths, config, name);
    json_object_foreach(json_object_get(config->root, "sqlite"), name, value)
        add_path(paths, config, json_get_text(value, "migrations"));
    return paths;
}

void unpublished_note(const struct config *config, const struct code *code)
{
    json_auto_t *names = private_code(config, code);
    AUTO_BUF list = {0};
    size_t count = 0;
    const char *name;
    json_t *value;

    json_object_foreach(names, name, value)
        if (count++ < MAX_NAMES_SHOWN)
            buf_printf(&list, "%s%s", list.len ? ", " : "", name);
    if (count > MAX_NAMES_SHOWN)
        buf_printf(&list, " and %zu more", count - MAX_NAMES_SHOWN);
    if (count)
        note(STYLE_DIM,
             "Not published: %s. A file shared with the browser belongs in an assets folder of "
             "its own.",
             list.ptr);
}
