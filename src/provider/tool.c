#include "provider/tool.h"

#include "base/file.h"

#include <unistd.h>

enum {
    MAX_WORKSPACE_BYTES = 4096,
    MAX_COMMAND_BYTES = 16 << 20,
};

char *tool_workspace(void)
{
    const char *chosen = getenv("TF_WORKSPACE"), *data = getenv("TF_DATA_DIR");
    AUTO_FREE char *path = xasprintf("%s/environment", data && *data ? data : ".terraform");
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_BUF selected = {0};
    struct buf name = {0};
    struct error absent;

    if (!chosen || !*chosen)
        chosen = file_read(&selected, path, MAX_WORKSPACE_BYTES, &absent) == 0 && selected.len
                     ? selected.ptr
                     : "default";
    buf_put_escaped(&name, str_of(folder), false);
    buf_putc(&name, ' ');
    buf_put_escaped(&name, str_of(chosen), false);
    return buf_take(&name);
}

bool tool_is_destroying(void)
{
    static const char *const words[] = {"destroy", "-destroy", "--destroy"};
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", getppid());
    AUTO_BUF command = {.secret = true}; /* a -var may be one */
    struct error hidden;

    if (file_read(&command, path, MAX_COMMAND_BYTES, &hidden) < 0)
        return false;
    for (size_t at = 0; at < command.len; at += strlen(command.ptr + at) + 1)
        if (str_index(str_of(command.ptr + at), words, COUNT(words)) >= 0)
            return true;
    return false;
}
