#include "base/yaml_scalar.h"

#include <errno.h>

#define DIGITS "0123456789"
#define INEXACT "a double cannot keep this number exactly; quote it to make it a string"

/* A number in the core schema's decimal notation, in its parts. */
struct decimal {
    bool negative;
    struct str whole, fraction, exponent;
};

static bool read_decimal(struct decimal *out, struct str text)
{
    *out = (struct decimal){.negative = str_equal(str_take(&text, "+-", 1), STR("-"))};
    out->whole = str_take(&text, DIGITS, SIZE_MAX);
    if (str_take(&text, ".", 1).len)
        out->fraction = str_take(&text, DIGITS, SIZE_MAX);
    if (out->whole.len + out->fraction.len == 0)
        return false;
    out->exponent = text;
    if (str_take(&text, "eE", 1).len) {
        str_take(&text, "+-", 1);
        if (str_take(&text, DIGITS, SIZE_MAX).len == 0)
            return false;
    }
    return text.len == 0;
}

/* The JSON reader decides what is exact, and is the same in every locale. */
static json_t *exact_number(const struct buf *literal, const char **cause)
{
    struct error ignored;

    *cause = INEXACT;
    return json_parse(buf_str(literal), 0, &ignored);
}

static json_t *decimal_value(const struct decimal *decimal, const char **cause)
{
    AUTO_BUF literal = {.secret = true};

    if (decimal->whole.len > 1 && decimal->whole.ptr[0] == '0') {
        *cause = "a number with a leading zero is ambiguous; drop the zero, write 0o for octal, or "
                 "quote it to make it a string";
        return NULL;
    }
    buf_puts(&literal, decimal->negative ? "-" : "");
    buf_put(&literal, decimal->whole.len ? decimal->whole : STR("0"));
    buf_puts(&literal, decimal->fraction.len ? "." : "");
    buf_put(&literal, decimal->fraction);
    buf_put(&literal, decimal->exponent);
    return exact_number(&literal, cause);
}

/* 8 for 0o17, 16 for 0xF, and 0 for anything that is neither. */
static int radix_of(struct str text)
{
    int radix = 0;

    if (text.len < 3 || str_take(&text, "0", 1).len == 0)
        return 0;
    if (str_take(&text, "o", 1).len)
        radix = 8;
    else if (str_take(&text, "x", 1).len)
        radix = 16;
    str_take(&text, radix == 8 ? "01234567" : DIGITS "abcdefABCDEF", SIZE_MAX);
    return text.len == 0 ? radix : 0;
}

static json_t *radix_value(struct str text, int radix, const char **cause)
{
    AUTO_BUF digits = {.secret = true};
    AUTO_BUF literal = {.secret = true};

    buf_add(&digits, text.ptr + 2, text.len - 2);
    errno = 0;
    unsigned long long value = strtoull(digits.ptr, NULL, radix);
    if (errno == ERANGE) {
        *cause = INEXACT;
        return NULL;
    }
    buf_printf(&literal, "%llu", value);
    return exact_number(&literal, cause);
}

static bool is_not_finite(struct str text)
{
    static const char *const nans[] = {".nan", ".NaN", ".NAN"};
    static const char *const infinities[] = {".inf", ".Inf", ".INF"};

    if (str_index(text, nans, COUNT(nans)) >= 0)
        return true;
    str_take(&text, "+-", 1);
    return str_index(text, infinities, COUNT(infinities)) >= 0;
}

json_t *yaml_resolve(struct str text, const char **cause)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    static const char *const booleans[] = {"false", "true", "False", "True", "FALSE", "TRUE"};
    int boolean = str_index(text, booleans, COUNT(booleans)), radix = radix_of(text);
    struct decimal decimal;

    if (str_index(text, nulls, COUNT(nulls)) >= 0)
        return json_null();
    if (boolean >= 0)
        return json_boolean(boolean % 2);
    if (read_decimal(&decimal, text))
        return decimal_value(&decimal, cause);
    if (radix)
        return radix_value(text, radix, cause);
    if (is_not_finite(text)) {
        *cause = YAML_NOT_FINITE;
        return NULL;
    }
    return json_stringn_nocheck(text.ptr, text.len);
}
