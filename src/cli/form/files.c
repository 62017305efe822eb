#include "cli/form/files.h"

#include "base/file.h"
#include "base/yaml.h"
#include "package/document.h"

#include <sys/stat.h>

int bytes_read(struct buf *out, const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    return file_read(out, path, 64 * MIB, error);
}

void text_normalise(struct buf *text)
{
    struct str raw = buf_str(text);
    size_t len = 0;

    for (size_t i = after_prefix(raw.ptr, BOM) ? strlen(BOM) : 0; i < raw.len; i++)
        if (raw.ptr[i] != '\r' || raw.ptr[i + 1] != '\n')
            text->ptr[len++] = raw.ptr[i] == '\r' ? '\n' : raw.ptr[i];
    if (len < raw.len)
        buf_truncate(text, len);
}

/* Not bytes_read(): a pipe, as in <(git show ...), is fine where the user names it. */
int text_read(struct buf *out, const char *path, struct error *error)
{
    if (file_read(out, path, 64 * MIB, error) < 0)
        return -1;
    text_normalise(out);

    size_t valid = utf8_valid_length(str_of(buf_str(out).ptr)), line = 1;
    if (valid == out->len)
        return 0;
    while (valid--)
        line += out->ptr[valid] == '\n';
    return error_set(error, "%s:%zu: the text is not UTF-8; save the file as UTF-8", path, line);
}

json_t *data_read(const char *path, struct error *error)
{
    const char *extension = strrchr(path, '.');
    AUTO_BUF text = {0};

    if (text_read(&text, path, error) < 0)
        return NULL;
    if (extension && strcasecmp(extension, ".json") == 0) {
        json_t *value = json_parse(buf_str(&text), 0, error);

        if (!value) {
            struct error cause = *error;

            error_set(error, "%s: %s%s", path, cause.message,
                      strstr(cause.message, "syntax")
                          ? " (JSON has no comments, trailing commas or code fences)"
                          : "");
        }
        return value;
    }

    CLEANUP(yaml_free_pointer) struct yaml *yaml = yaml_parse(buf_str(&text), path, error);
    if (yaml && yaml_count(yaml) == 1)
        return json_incref(yaml_document(yaml, 0));
    if (yaml)
        error_set(error, "%s must hold one document, not %zu", path, yaml_count(yaml));
    return NULL;
}

void data_put(struct buf *out, const json_t *value)
{
    json_write_indented(out, value);
    buf_putc(out, '\n');
}
