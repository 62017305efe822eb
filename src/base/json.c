/* Reading values that are already parsed. */
#include "base/json.h"

#include <math.h>

void json_wipe_on_free(void)
{
    json_set_alloc_funcs(xmalloc, free_wiped);
}

static bool same_members(const json_t *a, const json_t *b)
{
    const char *key;
    json_t *member;

    json_object_foreach((json_t *)a, key, member)
        if (!json_same(member, json_object_get(b, key)))
            return false;
    return true;
}

static bool same_elements(const json_t *a, const json_t *b)
{
    for (size_t i = 0; i < json_array_size(a); i++)
        if (!json_same(json_array_get(a, i), json_array_get(b, i)))
            return false;
    return true;
}

bool json_same(const json_t *a, const json_t *b)
{
    if (!a || !b)
        return a == b;
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    if (json_is_object(a) && json_is_object(b))
        return json_object_size(a) == json_object_size(b) && same_members(a, b);
    if (json_is_array(a) && json_is_array(b))
        return json_array_size(a) == json_array_size(b) && same_elements(a, b);
    return json_equal(a, b);
}

bool json_holds(const json_t *value, const json_t *part)
{
    const char *key;
    json_t *child;
    size_t i;

    json_array_foreach(value, i, child)
        if (json_holds(child, part))
            return true;
    json_object_foreach((json_t *)value, key, child)
        if (json_holds(child, part))
            return true;
    return json_same(value, part);
}

const char *json_get_text(const json_t *object, const char *key)
{
    struct str text = json_str(json_object_get(object, key));

    return text.ptr && strlen(text.ptr) == text.len ? text.ptr : NULL;
}

int64_t json_int(const json_t *value)
{
    double number = json_number_value(value);

    if (fabs(number) <= JSON_MAX_INTEGER)
        return (int64_t)number;
    return number < 0 ? -JSON_MAX_INTEGER : JSON_MAX_INTEGER;
}

int64_t json_get_int(const json_t *object, const char *key)
{
    return json_int(json_object_get(object, key));
}

bool json_to_uint(const json_t *value, int64_t *out)
{
    double number = json_number_value(value);

    if (!json_is_number(value) || number < 0 || number > JSON_MAX_INTEGER ||
        number != floor(number))
        return false;
    *out = (int64_t)number;
    return true;
}

const char *json_type_name(const json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number",  [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "null",
    };

    return value ? names[json_typeof(value)] : "nothing";
}

const char *json_pointer_next(const char *pointer, struct buf *token)
{
    if (*pointer++ != '/')
        return NULL;
    buf_reserve(token, 0);
    buf_truncate(token, 0);
    for (; *pointer && *pointer != '/'; pointer++) {
        if (*pointer != '~')
            buf_putc(token, *pointer);
        else if (*++pointer == '0' || *pointer == '1')
            buf_putc(token, *pointer == '0' ? '~' : '/');
        else
            return NULL;
    }
    return pointer;
}

json_t *json_child(const json_t *parent, struct str token)
{
    int64_t index;

    if (!json_is_array(parent))
        return json_object_getn(parent, token.ptr, token.len);
    if (!str_to_uint(token, JSON_MAX_INTEGER, &index) || (token.len > 1 && token.ptr[0] == '0'))
        return NULL;
    return json_array_get(parent, (size_t)index);
}

json_t *json_pointer_get(const json_t *root, const char *pointer)
{
    AUTO_BUF token = {0};
    json_t *value = (json_t *)root;

    while (value && *pointer) {
        pointer = json_pointer_next(pointer, &token);
        value = pointer ? json_child(value, buf_str(&token)) : NULL;
    }
    return value;
}

void json_pointer_add(struct buf *pointer, struct str token)
{
    buf_putc(pointer, '/');
    for (size_t i = 0; i < token.len; i++) {
        if (token.ptr[i] == '~' || token.ptr[i] == '/')
            buf_puts(pointer, token.ptr[i] == '~' ? "~0" : "~1");
        else
            buf_putc(pointer, token.ptr[i]);
    }
}

bool json_has(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_same(json_array_get(array, i), value))
            return true;
    return false;
}

bool json_has_all(const json_t *array, const json_t *part)
{
    for (size_t i = 0; i < json_array_size(part); i++)
        if (!json_has(array, json_array_get(part, i)))
            return false;
    return true;
}

bool json_has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)) &&
            str_equal(json_str(json_array_get(array, i)), str_of(text)))
            return true;
    return false;
}

bool json_names(const json_t *value, const char *text)
{
    return json_is_string(value) ? str_equal(json_str(value), str_of(text))
                                 : json_has_text(value, text);
}

bool set_add(json_t *set, struct str key)
{
    size_t before = json_object_size(set);

    json_object_setn_new_nocheck(set, key.ptr, key.len, json_null());
    return json_object_size(set) > before;
}
