#include "cli/contexts.h"

#include "base/file.h"
#include "cli/suggestion.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

enum {
    MAX_CONTEXTS_BYTES = 16 << 20
};

static char *xdg_folder(const char *variable, const char *under_home, struct error *error)
{
    const char *base = getenv(variable), *home = getenv("HOME");

    if (base && *base == '/')
        return xasprintf("%s/tako", base);
    if (home && *home)
        return xasprintf("%s/%s/tako", home, under_home);
    error_set(error, "neither %s nor HOME is set, so there is no folder to write to", variable);
    return NULL;
}

static char *config_folder(struct error *error)
{
    return xdg_folder("XDG_CONFIG_HOME", ".config", error);
}

char *state_folder(const char *name, struct error *error)
{
    AUTO_FREE char *folder = xdg_folder("XDG_STATE_HOME", ".local/state", error);

    return folder ? xasprintf("%s/%s", folder, name) : NULL;
}

json_t *contexts_load(struct error *error)
{
    struct error cause;
    AUTO_FREE char *folder = config_folder(&cause);
    AUTO_FREE char *path = folder ? xasprintf("%s/contexts.json", folder) : NULL;
    AUTO_BUF text = {.secret = true};

    if (!path || file_read(&text, path, MAX_CONTEXTS_BYTES, &cause) < 0) {
        if (!path || errno == ENOENT)
            return json_pack("{s{}}", "contexts");
        *error = cause;
        return NULL;
    }

    json_auto_t *saved = json_parse(buf_str(&text), 0, &cause);
    if (json_is_object(json_object_get(saved, "contexts")))
        return TAKE(saved);
    error_set(error, "%s is damaged (%s); mend it, or delete it and log in again", path,
              saved ? "it has no `contexts`" : cause.message);
    return NULL;
}

int contexts_edit(struct session *session, int (*edit)(struct session *session, json_t *saved))
{
    struct error *error = &session->error;
    AUTO_FREE char *folder = config_folder(error);

    if (!folder || folder_create(folder, error) < 0)
        return -1;

    AUTO_FD lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_errno(error, "cannot lock %s", folder);

    json_auto_t *saved = contexts_load(error);
    if (!saved || edit(session, saved) < 0)
        return -1;

    AUTO_FREE char *path = xasprintf("%s/contexts.json", folder);
    AUTO_BUF text = {.secret = true};

    json_write_indented(&text, saved);
    buf_putc(&text, '\n');
    return file_replace(path, buf_str(&text), error);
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

json_t *context_choose(const json_t *saved, const char *name, const char *host)
{
    json_t *contexts = json_object_get(saved, "contexts");
    json_t *context = json_object_get(contexts, name ? name : json_get_text(saved, "current"));

    if (!host)
        return context;

    AUTO_FREE char *origin = origin_of(host);
    const char *key;

    if (!origin)
        return NULL;
    if (str_equal(json_str(json_object_get(context, "host")), str_of(origin)))
        return context;
    json_object_foreach(contexts, key, context)
        if (str_equal(json_str(json_object_get(context, "host")), str_of(origin)))
            return context;
    return NULL;
}
