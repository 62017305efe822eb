#include "client/client.h"

#include <stdarg.h>
#include <stdio.h>

int fail(tako_error *error, tako_code code, const char *format, ...)
{
    tako_error next = {.code = code};
    va_list args;

    va_start(args, format);
    vsnprintf(next.message, sizeof next.message, format, args);
    va_end(args);
    return fail_with(error, &next);
}

int fail_with(tako_error *error, const tako_error *cause)
{
    if (error)
        *error = *cause;
    return cause->code;
}

int check_version(unsigned version, tako_error *error)
{
    if (version != TAKO_STRUCT_VERSION)
        return fail(error, TAKO_EINVALID, "unknown struct version %u: start it with TAKO_INIT",
                    version);
    return 0;
}

int check_name(const char *what, const char *text, tako_error *error)
{
    if (!text || !is_name(str_of(text)))
        return fail(error, TAKO_EINVALID, "%s must be " NAME_RULE ", not \"%.200s\"", what,
                    text ? text : "");
    return 0;
}

int tako_json_parse(tako_json **out, const char *text, tako_error *error)
{
    struct error cause;
    json_t *value = json_parse(str_of(text), 0, &cause);

    if (!value)
        return fail(error, TAKO_EINVALID, "%s", cause.message);
    *out = value;
    return 0;
}

const tako_json *tako_json_at(const tako_json *root, const char *pointer)
{
    return json_pointer_get(root, pointer);
}

const char *tako_json_text(const tako_json *root, const char *pointer)
{
    return json_string_value(json_pointer_get(root, pointer));
}

char *tako_json_write(const tako_json *value)
{
    struct buf text = {0};

    json_write(&text, value ? value : json_null());
    return buf_take(&text);
}

void tako_json_free(tako_json *value)
{
    json_decref(value);
}

const char *tako_version(void)
{
    return TAKO_VERSION;
}
