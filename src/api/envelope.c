#include "api/envelope.h"

#include "wire/api.h"

static const char *const rules[] = {
    [FIELD_NAME] = ("a string of " NAME_RULE),
    [FIELD_FORM_URL] = FORM_URL_RULE,
    [FIELD_TEXT] = "a string that is not empty",
    [FIELD_INTEGER] = "a whole number from 0 to 9007199254740991",
    [FIELD_BOOLEAN] = "true or false",
    [FIELD_OBJECT] = "an object",
    [FIELD_STRING_MAP] = "an object whose values are strings",
};

static bool is_of_type(const json_t *value, enum field_type type)
{
    int64_t number;

    switch (type) {
    case FIELD_NAME:
        return is_name(json_str(value));
    case FIELD_FORM_URL:
        return is_form_url(json_str(value));
    case FIELD_TEXT:
        return json_string_length(value) > 0;
    case FIELD_INTEGER:
        return json_to_uint(value, &number);
    case FIELD_BOOLEAN:
        return json_is_boolean(value);
    default:
        return json_is_object(value);
    }
}

static int check_strings(const json_t *map, const char *pointer, const char *field,
                         struct problem *problem)
{
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)map, name, value) {
        if (json_is_string(value))
            continue;
        AUTO_BUF token = {0};
        json_pointer_add(&token, str_of(name));
        return refuse(problem, INVALID_REQUEST, "%s/%s%.200s must be a string, not %s", pointer,
                      field, token.ptr, json_type_name(value));
    }
    return 0;
}

static bool has_field(const struct field *fields, const char *name)
{
    while (fields->name && !streq(fields->name, name))
        fields++;
    return fields->name != NULL;
}

static int refuse_unknown(const char *pointer, const char *name, const struct field *fields,
                          struct problem *problem)
{
    AUTO_BUF token = {0};
    AUTO_BUF known = {0};

    json_pointer_add(&token, str_of(name));
    for (; fields->name; fields++)
        buf_printf(&known, "%s%s", known.len ? ", " : "", fields->name);
    return refuse(problem, INVALID_REQUEST, "%s%.200s is not a known field; %s%s", pointer,
                  token.ptr, known.len ? "the fields are " : "send {}", buf_str(&known).ptr);
}

int envelope_check(const json_t *object, const char *pointer, const struct field *fields,
                   struct problem *problem)
{
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)object, name, value)
        if (!has_field(fields, name))
            return refuse_unknown(pointer, name, fields, problem);

    for (const struct field *field = fields; field->name; field++) {
        value = json_object_get(object, field->name);
        if (!value && field->optional)
            continue;
        if (!is_of_type(value, field->type))
            return refuse(problem, INVALID_REQUEST, "%s/%s %s %s", pointer, field->name,
                          value ? "must be" : "is required:", rules[field->type]);
        if (field->type == FIELD_STRING_MAP &&
            check_strings(value, pointer, field->name, problem) < 0)
            return -1;
    }
    return 0;
}
