#include "cli/private.h"

#include "base/file.h"

#include <ctype.h>
#include <unistd.h>

enum {
    MAX_INPUT_BYTES = 16 << 20
};

static char *absolute_path(const char *path)
{
    AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);

    return here ? xasprintf("%s/%s", here, path) : xstrdup(path);
}

static int add_sources(json_t *sources, struct session *session, const char *flag, const char *kind)
{
    json_t *given;
    size_t i;

    json_array_foreach(flag_values(session, flag), i, given) {
        const char *text = json_string_value(given), *place = strchr(text, '=');

        if (!place || place == text || !place[1])
            return error_set(&session->error, "--%s takes INPUT=%s", flag,
                             streq(kind, "env") ? "VARIABLE" : "PATH");

        AUTO_FREE char *name = xstrndup(text, (size_t)(place++ - text));
        AUTO_FREE char *where = streq(kind, "env") ? xstrdup(place) : absolute_path(place);

        if (json_object_get(sources, name))
            return error_set(&session->error, "the private input %s is given twice", name);
        if (json_object_set_new(sources, name, json_pack("{ss}", kind, where)) < 0)
            return error_set(&session->error, "--%s must be UTF-8", flag);
    }
    return 0;
}

int private_sources_from_flags(json_t **out, struct session *session)
{
    json_auto_t *sources = json_object();

    if (add_sources(sources, session, "private-env", "env") < 0 ||
        add_sources(sources, session, "private-file", "file") < 0)
        return -1;
    if (json_object_size(sources))
        *out = TAKE(sources);
    return 0;
}

static struct str without_line_end(struct str text)
{
    const char *end = memchr(text.ptr, '\n', text.len);

    if (end && end + 1 < text.ptr + text.len)
        return text;
    if (end)
        text.len -= end > text.ptr && end[-1] == '\r' ? 2 : 1;
    return str_skip_bom(text);
}

/* Someone may have typed the secret itself where its variable belongs. */
static bool looks_like_variable(const char *text)
{
    return !isdigit((unsigned char)*text) &&
           !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
}

static json_t *read_source(const json_t *source, struct error *error)
{
    const char *variable = json_get_text(source, "env"), *path = json_get_text(source, "file");
    AUTO_BUF content = {.secret = true};
    struct str value = str_of(variable ? getenv(variable) : NULL);

    if (json_object_size(source) != 1 || (!variable && !path)) {
        error_set(error, "it must be {env: VARIABLE} or {file: PATH}");
        return NULL;
    }
    if (variable && !value.ptr) {
        error_set(error, "the environment variable %s is not set",
                  looks_like_variable(variable) ? variable : "that it names");
        return NULL;
    }
    if (path && file_read(&content, path, MAX_INPUT_BYTES, error) < 0)
        return NULL;
    if (path)
        value = without_line_end(buf_str(&content));

    json_t *text = json_stringn(value.ptr, value.len);
    if (!text)
        error_set(error, "its value is not UTF-8 text");
    return text;
}

json_t *private_inputs_read(const json_t *sources, struct error *error)
{
    json_auto_t *values = json_object();
    const char *name;
    json_t *source;

    json_object_foreach((json_t *)sources, name, source) {
        if (json_object_set_new(values, name, read_source(source, error)) < 0) {
            error_prefix(error, "the private input %s", name);
            return NULL;
        }
    }
    return TAKE(values);
}
