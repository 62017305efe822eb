#include "base/json.h"

#include <ctype.h>

enum {
    ENVELOPE_DEPTH = 8
};

static int refuse_at(struct error *error, struct str text, size_t offset, const char *cause)
{
    size_t line = 1, column = 1;

    for (size_t i = 0; i < offset && i < text.len; i++) {
        if (text.ptr[i] == '\n')
            line++, column = 1;
        else if ((text.ptr[i] & 0xc0) != 0x80)
            column++;
    }
    return error_set(error, "line %zu, column %zu: %s", line, column, cause);
}

/* Jansson's own text quotes the input, which may be a secret. */
static const char *cause_of(const json_error_t *failure)
{
    switch (json_error_code(failure)) {
    case json_error_invalid_utf8:
        return "the text is not UTF-8";
    case json_error_premature_end_of_input:
        return "the JSON ends too early";
    case json_error_end_of_input_expected:
        return "there is more after the end of the JSON value";
    case json_error_null_byte_in_key:
        return "a key may not hold \\u0000";
    case json_error_duplicate_key:
        return "duplicate key";
    case json_error_numeric_overflow:
        return "the number is too large for a double";
    default:
        return after_prefix(failure->text, "invalid Unicode") ? "invalid Unicode: a lone surrogate"
                                                              : "invalid JSON syntax";
    }
}

/* The offset of the quote that ends the string opened at `at`. */
static size_t string_end(struct str text, size_t at)
{
    for (at++; at < text.len && text.ptr[at] != '"'; at++)
        if (text.ptr[at] == '\\')
            at++;
    return at;
}

static struct str number_at(struct str text, size_t at)
{
    size_t end = at;

    while (end < text.len && text.ptr[end] && strchr("0123456789+-.eE", text.ptr[end]))
        end++;
    return (struct str){text.ptr + at, end - at};
}

static int refuse_depth(struct error *error, struct str text, size_t at, int limit)
{
    AUTO_FREE char *cause = xasprintf("nesting is deeper than the limit of %d levels", limit);

    return refuse_at(error, text, at, cause);
}

/* What Jansson lets through: deep nesting, a NUL after a number or a word, and numbers that it
 * would round. */
static int check_limits(struct str text, unsigned flags, struct error *error)
{
    int limit = flags & JSON_DEEP ? JSON_PACKAGE_DEPTH : JSON_MAX_DEPTH;
    int room = limit + (flags & JSON_WRAPPED ? ENVELOPE_DEPTH : 0);

    for (size_t at = 0; at < text.len; at++) {
        char c = text.ptr[at];

        if (c == '"') {
            at = string_end(text, at);
        } else if (c == '{' || c == '[') {
            if (--room < 0)
                return refuse_depth(error, text, at, limit);
        } else if (c == '}' || c == ']') {
            room++;
        } else if (c == '\0') {
            return refuse_at(error, text, at,
                             "the text holds a NUL byte; it must be JSON in UTF-8");
        } else if (isdigit((unsigned char)c) && !(flags & JSON_ROUND_NUMBERS)) {
            struct str number = number_at(text, at);

            if (!json_number_is_exact(number))
                return refuse_at(error, text, at,
                                 "a double cannot keep this number exactly; send it as a string");
            at += number.len - 1;
        }
    }
    return 0;
}

json_t *json_parse(struct str text, unsigned flags, struct error *error)
{
    const size_t strict =
        JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_error_t failure;

    if (str_starts_with(text, STR(BOM))) {
        refuse_at(error, text, 0, "the text starts with a byte order mark, which JSON may not");
        return NULL;
    }
    if (check_limits(text, flags, error) < 0)
        return NULL;
    json_t *value = json_loadb(text.ptr ? text.ptr : "", text.len, strict, &failure);
    if (!value) {
        size_t offset = failure.position > 0 ? (size_t)failure.position - 1 : 0;

        refuse_at(error, text, offset, cause_of(&failure));
        explicit_bzero(&failure, sizeof failure);
    }
    return value;
}
