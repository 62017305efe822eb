#include "provider/tool.h"

#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_COMMAND_BYTES = 16 << 20,
};

/* What follows `word` in the tool's first argument that is it, or is WORD=VALUE; else NULL. */
static char *find_argument(const char *word)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", getppid());
    AUTO_BUF command = {.secret = true}; /* a -var may be one */
    struct error hidden;

    if (file_read(&command, path, MAX_COMMAND_BYTES, &hidden) < 0)
        return NULL;
    for (size_t at = 0; at < command.len; at += strlen(command.ptr + at) + 1) {
        const char *rest = after_prefix(command.ptr + at + strspn(command.ptr + at, "-"), word);

        if (rest && (!*rest || ends_with(word, "=")))
            return xstrdup(rest);
    }
    return NULL;
}

/* What `init` and `workspace select` have noted; nothing if there is no such file. */
static void read_noted(struct buf *out, const char *name)
{
    const char *data = getenv("TF_DATA_DIR");
    AUTO_FREE char *path = xasprintf("%s/%s", data && *data ? data : ".terraform", name);
    struct error absent;

    file_read(out, path, MAX_FILE_BYTES, &absent);
}

static char *chosen_workspace(void)
{
    const char *chosen = getenv("TF_WORKSPACE");
    AUTO_BUF selected = {0};

    read_noted(&selected, "environment");
    return xstrdup(chosen && *chosen ? chosen : (selected.len ? selected.ptr : "default"));
}

/* Its `type` and `config`; NULL if the module names none. */
static json_t *chosen_backend(void)
{
    AUTO_BUF text = {.secret = true};
    struct error absent;

    read_noted(&text, "terraform.tfstate");

    json_auto_t *noted = json_parse(buf_str(&text), JSON_ROUND_NUMBERS, &absent);
    return json_incref(json_object_get(noted, "backend"));
}

char *tool_workspace(void)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *workspace = chosen_workspace();
    AUTO_FREE char *state = find_argument("state=");
    json_auto_t *backend = chosen_backend();
    struct buf name = {0};

    buf_printf(&name, "%s\n%s\n%s\n", folder ?: "", workspace, state ?: "");
    json_write_canonical(&name, json_object_get(backend, "config"));
    return buf_take(&name);
}

/* NULL if the state is not a local file, or the command line moves it. */
static char *state_path(void)
{
    AUTO_FREE char *workspace = chosen_workspace();
    AUTO_FREE char *moved = find_argument("state=") ?: find_argument("state-out=");
    json_auto_t *backend = chosen_backend();
    const json_t *config = json_object_get(backend, "config");

    if (moved || (backend && !member_is(backend, "type", "local")))
        return NULL;
    if (streq(workspace, "default"))
        return xstrdup(json_get_text(config, "path") ?: "terraform.tfstate");
    return xasprintf("%s/%s/terraform.tfstate",
                     json_get_text(config, "workspace_dir") ?: "terraform.tfstate.d", workspace);
}

bool tool_has_saved(const char *uid)
{
    AUTO_FREE char *path = state_path();
    AUTO_BUF state = {.secret = true};
    struct error unread;

    return !path || file_read(&state, path, SIZE_MAX, &unread) < 0 ||
           strstr(buf_str(&state).ptr, uid);
}

char *tool_state_stamp(void)
{
    AUTO_FREE char *path = state_path();
    struct stat file;

    if (!path || stat(path, &file) < 0)
        return NULL;
    return xasprintf("%jd %jd.%ld", (intmax_t)file.st_size, (intmax_t)file.st_mtim.tv_sec,
                     file.st_mtim.tv_nsec);
}

bool tool_is_destroying(void)
{
    AUTO_FREE char *found = find_argument("destroy");

    return found;
}
