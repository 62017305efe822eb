#include "client/settings.h"

#include "base/file.h"

#include <ctype.h>
#include <errno.h>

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

char *config_folder(struct error *error)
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
    if (member_is(context, "host", origin))
        return context;
    json_object_foreach(contexts, key, context)
        if (member_is(context, "host", origin))
            return context;
    return NULL;
}

void token_put(struct buf *out, const char *text)
{
    out->secret = true;
    buf_put(out, str_trim(str_skip_bom(str_of(text))));
}

static void take_variable(const char **setting, const char *name)
{
    const char *value = getenv(name);

    if (!*setting && value && *value)
        *setting = value;
}

static void take_saved(const char **setting, const json_t *context, const char *key)
{
    if (!*setting)
        *setting = json_get_text(context, key);
}

void settings_complete(struct settings *settings, const json_t *saved, const char *name)
{
    if (!name) {
        take_variable(&settings->host, "TAKO_HOST");
        take_variable(&settings->token, "TAKO_TOKEN");
        take_variable(&settings->ca, "TAKO_CA");
        take_variable(&settings->space, "TAKO_SPACE");
    }

    const json_t *context = context_choose(saved, name, settings->host);

    take_saved(&settings->host, context, "host");
    take_saved(&settings->token, context, "token");
    take_saved(&settings->ca, context, "ca");
    take_saved(&settings->space, context, "space");
    if (!settings->space)
        settings->space = "default";
}
