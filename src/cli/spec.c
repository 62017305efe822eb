#include "cli/spec.h"

#include "cli/input.h"

enum {
    MAX_SPEC_BYTES = 64 << 20
};

void path_to_pointer(struct buf *out, struct str path)
{
    if (path.len && path.ptr[0] == '/') {
        buf_put(out, path);
        return;
    }
    for (const char *dot; (dot = memchr(path.ptr, '.', path.len));) {
        json_pointer_add(out, (struct str){path.ptr, (size_t)(dot - path.ptr)});
        path = (struct str){dot + 1, path.len - (size_t)(dot + 1 - path.ptr)};
    }
    json_pointer_add(out, path);
}

static json_t *whole_spec(struct session *session, const json_t *base)
{
    const char *text = flag_value(session, "spec"), *path = flag_value(session, "spec-file");
    AUTO_BUF content = {0};

    if (text && path) {
        error_set(&session->error, "give --spec or --spec-file, not both");
        return NULL;
    }
    if (text)
        return object_parse(str_of(text), "--spec", &session->error);
    if (!path)
        return base ? json_deep_copy(base) : json_object();
    if (file_or_stdin_read(&content, &path, MAX_SPEC_BYTES, &session->error) < 0)
        return NULL;
    return object_parse(buf_str(&content), path, &session->error);
}

/* Sets the member or element `token` of `parent`, or removes it if `value` is NULL. */
static bool put_child(json_t *parent, struct str token, json_t *value)
{
    int64_t index;

    if (json_is_object(parent))
        return (value ? json_object_setn(parent, token.ptr, token.len, value)
                      : json_object_deln(parent, token.ptr, token.len)) == 0;
    if (!str_to_uint(token, (int64_t)json_array_size(parent), &index))
        return false;
    if (!value)
        return json_array_remove(parent, (size_t)index) == 0;
    return ((size_t)index == json_array_size(parent)
                ? json_array_append(parent, value)
                : json_array_set(parent, (size_t)index, value)) == 0;
}

/* Makes the objects on the way to a value that is set. */
static bool put_at(json_t *spec, struct str path, json_t *value)
{
    AUTO_BUF pointer = {0};
    AUTO_BUF token = {0};
    json_t *parent = spec;
    const char *rest;
    int depth = 0;

    path_to_pointer(&pointer, path);
    for (rest = pointer.ptr; (rest = json_pointer_next(rest, &token)) && *rest;) {
        AUTO_FREE char *so_far = xstrndup(pointer.ptr, (size_t)(rest - pointer.ptr));
        json_auto_t *fresh = json_object();

        if (++depth == JSON_MAX_DEPTH || (!json_pointer_get(spec, so_far) &&
                                          !(value && put_child(parent, buf_str(&token), fresh))))
            return false;
        parent = json_pointer_get(spec, so_far);
    }
    return rest && put_child(parent, buf_str(&token), value);
}

static int apply_set(struct session *session, json_t *spec, const char *setting)
{
    struct str path = {setting, strcspn(setting, "=")};
    const char *text = setting + path.len + 1;

    if (!setting[path.len] || !path.len)
        return error_set(&session->error, "--set takes FIELD=TEXT or FIELD:=JSON, not %s", setting);

    bool is_json = setting[path.len - 1] == ':';
    path.len -= is_json;
    error_set(&session->error, "the text is not UTF-8");

    json_auto_t *value = is_json ? json_parse(str_of(text), 0, &session->error) : json_string(text);
    if (!value)
        return error_prefix(&session->error, "--set %.*s", (int)path.len, path.ptr);
    if (!put_at(spec, path, value))
        return error_set(&session->error, "cannot set %.*s: the spec has no object or array there",
                         (int)path.len, path.ptr);
    return 0;
}

json_t *spec_from_flags(struct session *session, const json_t *base)
{
    json_auto_t *spec = whole_spec(session, base);
    json_t *given;
    size_t i;

    if (!spec)
        return NULL;
    json_array_foreach(flag_values(session, "unset"), i, given) {
        if (!put_at(spec, json_str(given), NULL)) {
            error_set(&session->error, "cannot unset %s: the spec has no such field",
                      json_string_value(given));
            return NULL;
        }
    }
    json_array_foreach(flag_values(session, "set"), i, given)
        if (apply_set(session, spec, json_string_value(given)) < 0)
            return NULL;
    return TAKE(spec);
}
