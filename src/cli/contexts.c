#include "cli/contexts.h"

#include "base/file.h"
#include "cli/suggestion.h"

int contexts_edit(struct session *session, int (*edit)(struct session *session, json_t *saved))
{
    struct error *error = &session->error;
    AUTO_FREE char *folder = config_folder(error);

    if (!folder || folder_create(folder, error) < 0)
        return -1;

    AUTO_FD lock = folder_hold(folder, error);
    if (lock < 0)
        return -1;

    json_auto_t *saved = contexts_load(error);
    if (!saved || edit(session, saved) < 0)
        return -1;

    AUTO_FREE char *path = xasprintf("%s/contexts.json", folder);
    return file_replace_json(path, saved, error);
}

json_t *context_named(struct session *session, const json_t *saved, const char *name)
{
    json_t *contexts = json_object_get(saved, "contexts");
    json_t *context = json_object_get(contexts, name);

    if (!context) {
        error_set(&session->error, "no context is named %s", name);
        hint(session, "`tako context list` shows them");
        hint_nearest(session, name, contexts, "");
    }
    return context;
}
