#include "targets/script_fault.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    FIRST_LINE_BYTES = 256 /* as many as Linux reads */
};

/* For the caller to free, or NULL. */
static char *find_program(const char *program)
{
    if (strchr(program, '/'))
        return access(program, X_OK) == 0 ? xstrdup(program) : NULL;
    for (const char *rest = getenv("PATH") ?: "/bin:/usr/bin";; rest++) {
        int len = (int)strcspn(rest, ":");
        AUTO_FREE char *path = xasprintf("%.*s%s%s", len, rest, len ? "/" : "", program);

        if (access(path, X_OK) == 0 && !is_folder(path))
            return TAKE(path);
        rest += len;
        if (!*rest)
            return NULL;
    }
}

bool script_exists(const char *program)
{
    AUTO_FREE char *path = find_program(program);

    return path != NULL;
}

const char *script_fault(const char *program)
{
    AUTO_FREE char *path = find_program(program);
    AUTO_FD fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    char start[FIRST_LINE_BYTES + 1] = {0};

    if (fd < 0 || read(fd, start, FIRST_LINE_BYTES) < 0 || after_prefix(start, "\177ELF"))
        return NULL;
    if (after_prefix(start, BOM) || after_prefix(start, "\xff\xfe") ||
        after_prefix(start, "\xfe\xff"))
        return "it starts with a byte order mark (BOM); save it as UTF-8 without one";
    if (!after_prefix(start, "#!"))
        return "it is a script without a #! line";
    if (start[strcspn(start, "\r\n")] == '\r')
        return "its #! line ends in a carriage return (CRLF); save it with LF line endings";
    return NULL;
}
