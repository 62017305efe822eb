/* What an import names in a bundle. runtime/modules.js follows the same rules for import(). */
#include "wire/artifact.h"

/* `path` ends with a slash, or is empty at the root. */
static bool drop_segment(struct buf *path)
{
    if (path->len == 0)
        return false;

    const char *slash = memrchr(path->ptr, '/', path->len - 1);
    buf_truncate(path, slash ? (size_t)(slash + 1 - path->ptr) : 0);
    return true;
}

static bool follow(struct buf *path, struct str segment)
{
    if (str_equal(segment, STR("..")))
        return drop_segment(path);
    if (!str_equal(segment, STR("."))) {
        buf_put(path, segment);
        buf_putc(path, '/');
    }
    return segment.len > 0;
}

bool module_resolve(struct buf *out, const char *importer, struct str specifier)
{
    AUTO_FREE char *text = xstrndup(specifier.ptr, specifier.len);
    char *rest = text + (*text == '/');
    AUTO_BUF path = {0};

    if (strcspn(text, "\\?#") < specifier.len)
        return false;
    if (*text != '/') {
        if (!after_prefix(text, "./") && !after_prefix(text, "../"))
            return false;
        buf_printf(&path, "%s/", importer);
        drop_segment(&path);
    }
    while (rest)
        if (!follow(&path, str_of(strsep(&rest, "/"))))
            return false;
    buf_add(out, path.ptr, path.len - (path.len > 0));
    return true;
}
