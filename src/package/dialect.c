#include "package/dialect.h"

#include <ctype.h>

#define LEAP_DAY "(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29"
#define DATE                                                                                       \
    "(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"  \
    "|" LEAP_DAY ")"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME "(" CLOCK ":[0-5]\\d|23:59:60)(\\.\\d+)?([Zz]|[+-]" CLOCK ")"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define LABEL "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"

static const char *const formats[][2] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME "$"},
    {"date-time", "^" DATE "[Tt]" TIME "$"},
    {"uuid", "^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){4}[0-9A-Fa-f]{8}$"},
    {"ipv4", "^" OCTET "(\\." OCTET "){3}$"},
    {"hostname", "^(?!.{254})" LABEL "(\\." LABEL ")*$"},
    {"json-pointer", "^(/([^~]|~[01])*)?$"},
};

/* The draft's other formats, but for "uri", which the validator asserts itself. */
static const char refused_formats[] = "duration email idn-email idn-hostname ipv6 uri-reference "
                                      "iri iri-reference uri-template relative-json-pointer regex";

static const char keywords[] =
    "$schema $ref $defs definitions $comment title description examples default deprecated "
    "readOnly writeOnly type const enum minimum maximum exclusiveMinimum exclusiveMaximum "
    "multipleOf minLength maxLength pattern format prefixItems items unevaluatedItems minItems "
    "maxItems uniqueItems contains minContains maxContains properties additionalProperties "
    "unevaluatedProperties propertyNames required dependentRequired dependentSchemas minProperties "
    "maxProperties allOf anyOf oneOf not if then else";

/* RE2's spelling, then ECMA-262's outside and inside a bracket. The first match counts. */
static const char *const spellings[][3] = {
    {".", "[^\\n]", "."},
    {"\\s", "[\\t\\n\\f\\r ]", "\\t\\n\\f\\r\\x20"},
    {"\\S", "[^\\t\\n\\f\\r ]", "\\x00-\\x08\\x0b\\x0e-\\x1f\\x21-\\u{10ffff}"},
    {"\\A", "^"},
    {"\\z", "$"},
    {"\\a", "\\x07", "\\x07"},
    {"\\b", "\\b"},
    {"(?:", "(?:"},
    {"(?P<", "(?<"},
    {"[:alnum:]", NULL, "0-9A-Za-z"},
    {"[:alpha:]", NULL, "A-Za-z"},
    {"[:ascii:]", NULL, "\\x00-\\x7f"},
    {"[:blank:]", NULL, "\\t\\x20"},
    {"[:cntrl:]", NULL, "\\x00-\\x1f\\x7f"},
    {"[:digit:]", NULL, "0-9"},
    {"[:graph:]", NULL, "!-~"},
    {"[:lower:]", NULL, "a-z"},
    {"[:print:]", NULL, " -~"},
    {"[:punct:]", NULL, "!-/:-@\\[-`{-~"},
    {"[:space:]", NULL, "\\t-\\r\\x20"},
    {"[:upper:]", NULL, "A-Z"},
    {"[:word:]", NULL, "0-9A-Z_a-z"},
    {"[:xdigit:]", NULL, "0-9A-Fa-f"},
};

/* The length of the {n}, {n,} or {n,m} at `at`: 0 if there is none, -1 if past RE2's limit. */
static int repeat_length(const char *at)
{
    char *end = (char *)at;

    for (int i = 0; i < 2 && *end == "{,"[i]; i++) {
        if (!isdigit((unsigned char)*++end))
            return i == 1 && *end == '}' ? (int)(end + 1 - at) : 0;
        if (strtoul(end, &end, 10) > 1000)
            return -1;
    }
    return *end == '}' ? (int)(end + 1 - at) : 0;
}

/* Each of these translates what is at `at`, and returns what follows it; NULL if it cannot. */

static const char *translate_escape(struct buf *out, const char *at)
{
    bool is_property = tolower((unsigned char)at[1]) == 'p';

    if (!at[1] || strchr("bcu", at[1]))
        return NULL;
    if (is_property && isalpha((unsigned char)at[2])) {
        buf_printf(out, "\\%c{%c}", at[1], at[2]);
        return at + 3;
    }
    if ((!is_property && at[1] != 'x') || at[2] != '{') {
        size_t len = at[1] == 'x' ? strnlen(at, strlen("\\x41")) : 2;

        buf_add(out, at, len);
        return at + len;
    }

    const char *name = at + 3, *end = strchr(name, '}');
    char letter = is_property ? at[1] : 'u';

    if (is_property && *name == '^') {
        letter = letter == 'p' ? 'P' : 'p';
        name++;
    }
    if (end)
        buf_printf(out, "\\%c{%.*s}", letter, (int)(end - name), name);
    return end ? end + 1 : NULL;
}

/* One of `spellings`, an escape, or a character that stands for itself. */
static const char *translate_item(struct buf *out, const char *at, bool in_bracket)
{
    const char *rest;

    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (spellings[i][1 + in_bracket] && (rest = after_prefix(at, spellings[i][0]))) {
            buf_puts(out, spellings[i][1 + in_bracket]);
            return rest;
        }
    }
    if (*at == '\\')
        return translate_escape(out, at);
    if (in_bracket ? after_prefix(at, "[:^") != NULL
                   : after_prefix(at, "(?") && (at[2] != '<' || at[3] == '=' || at[3] == '!'))
        return NULL;
    if (!*at)
        buf_puts(out, "\\x00");
    else if (in_bracket ? *at == ']' || (*at == '-' && at[1] != ']') : strchr("{}]", *at) != NULL)
        buf_printf(out, "\\%c", *at);
    else
        buf_putc(out, *at);
    while ((*++at & 0xc0) == 0x80)
        buf_putc(out, *at);
    return at;
}

static bool is_class(const char *at)
{
    if (*at == '\\')
        return at[1] && strchr("dDsSwWpP", at[1]);
    return after_prefix(at, "[:") &&
           after_prefix(at + 2 + strspn(at + 2, "abcdefghijklmnopqrstuvwxyz"), ":]");
}

/* A dash makes a range only after a character. After a class or a range, it stands for itself. */
static const char *translate_bracket(struct buf *out, const char *at, const char *end)
{
    const char *first = at + 1 + (at[1] == '^');

    buf_add(out, at, (size_t)(first - at));
    for (at = first; at && at < end && (at == first || *at != ']');) {
        bool may_start_range = !is_class(at);

        at = translate_item(out, at, true);
        if (at && may_start_range && *at == '-' && at + 1 < end && at[1] != ']') {
            buf_putc(out, '-');
            at = translate_item(out, at + 1, true);
        }
    }
    buf_putc(out, ']');
    return at && at < end ? at + 1 : NULL;
}

static const char *translate_token(struct buf *out, const char *at, const char *end)
{
    int len = *at == '{' ? repeat_length(at) : 0;

    if (*at == '[')
        return translate_bracket(out, at, end);
    if (len == 0)
        return translate_item(out, at, false);
    if (len < 0)
        return NULL;
    buf_add(out, at, (size_t)len);
    return at + len;
}

static int translate_pattern(json_t *node, struct str pattern, struct error *error)
{
    const char *end = pattern.ptr + pattern.len;
    AUTO_BUF out = {0};

    for (const char *at = pattern.ptr, *next; at < end; at = next)
        if (!(next = translate_token(&out, at, end)))
            return error_set(error,
                             "its pattern is outside the supported RE2 syntax at character %td",
                             at - pattern.ptr + 1);
    return json_object_set_new(node, "pattern", json_stringn_nocheck(buf_str(&out).ptr, out.len));
}

static int translate_format(json_t *node, struct str format, struct error *error)
{
    if (word_among(format, refused_formats))
        return error_set(error, "its format \"%s\" is not supported; use a pattern", format.ptr);
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (str_equal(format, str_of(formats[i][0]))) {
            if (!json_object_get(node, "allOf"))
                json_object_set_new(node, "allOf", json_array());
            json_array_append_new(json_object_get(node, "allOf"),
                                  json_pack("{ss}", "pattern", formats[i][1]));
        }
    }
    if (!str_equal(format, str_of("uri")))
        json_object_del(node, "format");
    return 0;
}

int dialect_translate(json_t *node, struct error *error)
{
    struct str pattern = member_str(node, "pattern"), format = member_str(node, "format");
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(node, next, key, value)
    {
        if (!after_prefix(key, "x-") && !word_among(str_of(key), keywords))
            json_object_del(node, key);
    }
    if (format.ptr && translate_format(node, format, error) < 0)
        return -1;
    return pattern.ptr ? translate_pattern(node, pattern, error) : 0;
}
