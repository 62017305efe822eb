#include "client/fields.h"

static bool read_field(void *out, enum field_type type, json_t *value)
{
    struct str text = json_str(value);

    switch (type) {
    case FIELD_TEXT:
    case FIELD_NAME:
        *(const char **)out = text.ptr;
        return text.ptr && (type == FIELD_TEXT || is_name(text));
    case FIELD_COUNT:
    case FIELD_POSITIVE:
        return json_to_uint(value, out) && (type == FIELD_COUNT || *(int64_t *)out > 0);
    case FIELD_BOOL:
        *(bool *)out = json_is_true(value);
        return json_is_boolean(value);
    default:
        *(json_t **)out = value;
        return json_is_object(value);
    }
}

int fields_read(void *out, const struct field *fields, const json_t *document, const char *what,
                tako_error *error)
{
    static const char *const expected[] = {
        [FIELD_TEXT] = "a string",        [FIELD_NAME] = "an identifier",
        [FIELD_COUNT] = "a whole number", [FIELD_POSITIVE] = "a positive whole number",
        [FIELD_BOOL] = "a boolean",       [FIELD_OBJECT] = "an object",
    };

    for (const struct field *field = fields; field->pointer; field++) {
        json_t *value = strchr(field->pointer + 1, '/')
                            ? json_pointer_get(document, field->pointer)
                            : json_object_get(document, field->pointer + 1);

        if ((value || !field->optional) &&
            !read_field((char *)out + field->offset, field->type, value))
            return fail(error, TAKO_EPROTOCOL, "%s is invalid: %s must be %s", what, field->pointer,
                        expected[field->type]);
    }
    return 0;
}
