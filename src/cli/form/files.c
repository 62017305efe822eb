#include "cli/form/files.h"

#include "base/file.h"
#include "base/yaml.h"

#include <sys/stat.h>

enum {
    MAX_FILE_BYTES = 64 << 20
};

int bytes_read(struct buf *out, const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    return file_read(out, path, MAX_FILE_BYTES, error);
}

static int text_accept(struct buf *text, const char *path, struct error *error)
{
    text_normalise(text);

    size_t valid = utf8_valid_length(str_of(buf_str(text).ptr)), line = 1;
    if (valid == text->len)
        return 0;
    while (valid--)
        line += text->ptr[valid] == '\n';
    return error_set(error, "%s:%zu: the text is not UTF-8; save the file as UTF-8", path, line);
}

/* Not bytes_read(): a pipe, as in <(git show ...), is fine where the user names it. */
int text_read(struct buf *out, const char *path, struct error *error)
{
    return file_read(out, path, MAX_FILE_BYTES, error) < 0 ? -1 : text_accept(out, path, error);
}

json_t *data_parse(struct str bytes, const char *path, struct error *error)
{
    const char *extension = strrchr(path, '.');
    AUTO_BUF text = {0};

    buf_put(&text, bytes);
    if (text_accept(&text, path, error) < 0)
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

json_t *data_read(const char *path, struct error *error)
{
    AUTO_BUF bytes = {0};

    if (file_read(&bytes, path, MAX_FILE_BYTES, error) < 0)
        return NULL;
    return data_parse(buf_str(&bytes), path, error);
}

void data_put(struct buf *out, const json_t *value)
{
    json_write_indented(out, value);
    buf_putc(out, '\n');
}

void template_fill(struct buf *out, const char *name, const json_t *values)
{
    AUTO_FREE char *path = xasprintf("src/cli/form/template/%s", name);
    const char *rest = embedded_find(form_files, path).ptr;

    for (const char *open; (open = strstr(rest, "{{"));) {
        size_t len = strcspn(open + 2, "}");

        buf_add(out, rest, (size_t)(open - rest));
        buf_put(out, json_str(json_object_getn(values, open + 2, len)));
        rest = open + len + strlen("{{}}");
    }
    buf_puts(out, rest);
}
