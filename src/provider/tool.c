#include "provider/tool.h"

#include "base/file.h"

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

char *tool_workspace(void)
{
    const char *chosen = getenv("TF_WORKSPACE");
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *state = find_argument("state=");
    AUTO_BUF selected = {0};
    AUTO_BUF backend = {.secret = true};
    struct buf name = {0};
    struct error absent;

    read_noted(&selected, "environment");
    read_noted(&backend, "terraform.tfstate");
    if (!chosen || !*chosen)
        chosen = selected.len ? selected.ptr : "default";

    json_auto_t *noted = json_parse(buf_str(&backend), JSON_ROUND_NUMBERS, &absent);

    buf_printf(&name, "%s\n%s\n%s\n", folder ?: "", chosen, state ?: "");
    json_write_canonical(&name, json_pointer_get(noted, "/backend/config"));
    return buf_take(&name);
}

bool tool_is_destroying(void)
{
    AUTO_FREE char *found = find_argument("destroy");

    return found;
}
