/* What is for the Host alone stays unpublished. */
#include "base/file.h"
#include "cli/app/code.h"
#include "cli/output.h"

#define PACKAGES "node_modules"

/* Whether the file at that path from the app's folder lies among the assets. */
static bool is_among_assets(const struct config *config, const char *path)
{
    const char *given = tako_json_text(config->root, "/assets/directory");

    if (!given || !path)
        return false;

    AUTO_FREE char *folder = path_from(config->file.folder, given);
    AUTO_FREE char *file = path_from(config->file.folder, path);

    return folder_contains(folder, file);
}

int assets_check(const struct config *config)
{
    const char *entry = json_get_text(config->root, "main");

    /* Nothing tells a browser's script from a source, a map or a note of the Worker's. */
    if (is_among_assets(config, entry)) {
        config_fault(config, "/assets/directory",
                     "the assets folder holds the Worker's %s, and what lies beside that would be "
                     "public",
                     entry);
        return hint(config->session,
                    "move the public files to a folder of their own, as in `assets: public`");
    }
    if (is_among_assets(config, PACKAGES))
        note(STYLE_DIM, PACKAGES " is not published.");
    return 0;
}

static void add_path(json_t *paths, const struct config *config, const char *path)
{
    AUTO_FREE char *whole = path ? path_from(config->file.folder, path) : NULL;

    if (whole)
        json_array_append_new(paths, json_string_nocheck(whole));
}

json_t *unpublished_paths(const struct config *config)
{
    json_t *paths = json_array(), *database;
    const char *binding;

    add_path(paths, config, CONFIG_FILE);
    add_path(paths, config, is_among_assets(config, PACKAGES) ? PACKAGES : NULL);
    json_object_foreach(json_object_get(config->root, "sqlite"), binding, database)
        add_path(paths, config, json_get_text(database, "migrations"));
    return paths;
}
