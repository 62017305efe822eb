/*
 * A pattern is translated token by token, and PCRE2 sees only what was understood here. So none of
 * its own syntax gets through, and where the two dialects differ, ECMA-262's meaning is spelt out.
 */
#include "base/pattern.h"

#include "base/buf.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

enum {
    HEAP_LIMIT_KIB = 64 * 1024,
    BYTES_PER_STEP = 16,
    LAST_CHARACTER = 0x10ffff,
};

#define EVERYTHING "\\x00-\\x{10ffff}"

/* The insides of a bracket for each letter of "dDwWsS". */
static const char *const class_escapes[] = {
    "0-9",
    "\\x00-\\x2f\\x3a-\\x{10ffff}",
    "0-9A-Z_a-z",
    "\\x00-\\x2f\\x3a-\\x40\\x5b-\\x5e\\x60\\x7b-\\x{10ffff}",
    ("\\x09-\\x0d\\x20\\xa0\\x{1680}\\x{2000}-\\x{200a}\\x{2028}\\x{2029}\\x{202f}\\x{205f}"
     "\\x{3000}\\x{feff}"),
    ("\\x00-\\x08\\x0e-\\x1f\\x21-\\x9f\\xa1-\\x{167f}\\x{1681}-\\x{1fff}\\x{200b}-\\x{2027}"
     "\\x{202a}-\\x{202e}\\x{2030}-\\x{205e}\\x{2060}-\\x{2fff}\\x{3001}-\\x{fefe}"
     "\\x{ff00}-\\x{10ffff}"),
};

/* PCRE2 knows the general categories by their short names only. */
static const char *const categories[][2] = {
    {"Letter", "L"},
    {"Cased_Letter", "L&"},
    {"LC", "L&"},
    {"Uppercase_Letter", "Lu"},
    {"Lowercase_Letter", "Ll"},
    {"Titlecase_Letter", "Lt"},
    {"Modifier_Letter", "Lm"},
    {"Other_Letter", "Lo"},
    {"Mark", "M"},
    {"Combining_Mark", "M"},
    {"Nonspacing_Mark", "Mn"},
    {"Spacing_Mark", "Mc"},
    {"Enclosing_Mark", "Me"},
    {"Number", "N"},
    {"Decimal_Number", "Nd"},
    {"digit", "Nd"},
    {"Letter_Number", "Nl"},
    {"Other_Number", "No"},
    {"Punctuation", "P"},
    {"punct", "P"},
    {"Connector_Punctuation", "Pc"},
    {"Dash_Punctuation", "Pd"},
    {"Open_Punctuation", "Ps"},
    {"Close_Punctuation", "Pe"},
    {"Initial_Punctuation", "Pi"},
    {"Final_Punctuation", "Pf"},
    {"Other_Punctuation", "Po"},
    {"Symbol", "S"},
    {"Math_Symbol", "Sm"},
    {"Currency_Symbol", "Sc"},
    {"Modifier_Symbol", "Sk"},
    {"Other_Symbol", "So"},
    {"Separator", "Z"},
    {"Space_Separator", "Zs"},
    {"Line_Separator", "Zl"},
    {"Paragraph_Separator", "Zp"},
    {"Other", "C"},
    {"Control", "Cc"},
    {"cntrl", "Cc"},
    {"Format", "Cf"},
    {"Surrogate", "Cs"},
    {"Private_Use", "Co"},
    {"Unassigned", "Cn"},
};

struct translation {
    struct str rest;
    struct buf out;
    struct error *error;
};

/* What was translated; -1 is an error. */
enum token {
    TOKEN_CHARACTER,
    TOKEN_SET,   /* any one of several characters */
    TOKEN_OTHER, /* nothing that may be repeated */
};

static struct str advance(struct translation *t, size_t len)
{
    struct str passed = {t->rest.ptr, len};

    t->rest = (struct str){t->rest.ptr + len, t->rest.len - len};
    return passed;
}

static bool comes(const struct translation *t, const char *text)
{
    return str_starts_with(t->rest, str_of(text));
}

static bool take(struct translation *t, const char *text)
{
    return comes(t, text) && advance(t, strlen(text)).len > 0;
}

static bool copy(struct translation *t, const char *text)
{
    if (!take(t, text))
        return false;
    buf_puts(&t->out, text);
    return true;
}

static struct str take_while(struct translation *t, int (*fits)(int), size_t most)
{
    size_t len = 0;

    while (len < t->rest.len && len < most && fits((unsigned char)t->rest.ptr[len]))
        len++;
    return advance(t, len);
}

static int is_name_part(int c)
{
    return isalnum(c) || c == '_' || c == '=' || c == '$';
}

/* The value of `least` to `most` hexadecimal digits, or -1. */
static long take_hex(struct translation *t, size_t least, size_t most)
{
    struct str digits = take_while(t, isxdigit, most);
    char text[9] = "";

    return digits.len < least ? -1 : strtol(memcpy(text, digits.ptr, digits.len), NULL, 16);
}

static long take_unicode_escape(struct translation *t)
{
    if (take(t, "{")) {
        long character = take_hex(t, 1, 8);

        return take(t, "}") && character <= LAST_CHARACTER ? character : -1;
    }
    long high = take_hex(t, 4, 4);
    struct str single = t->rest;
    long low = high >> 10 == 0xd800 >> 10 && take(t, "\\u") ? take_hex(t, 4, 4) : -1;

    if (low >> 10 == 0xdc00 >> 10)
        return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
    t->rest = single;
    return high;
}

/* The character that the escape starting with `letter` stands for, or -1. */
static long take_escaped_character(struct translation *t, char letter)
{
    static const char letters[] = "bfnrtv", controls[] = "\b\f\n\r\t\v";
    const char *control = memchr(letters, letter, sizeof letters - 1);

    if (control)
        return controls[control - letters];
    if (letter == 'u')
        return take_unicode_escape(t);
    if (letter == 'x')
        return take_hex(t, 2, 2);
    if (letter == '0')
        return take_while(t, isdigit, 1).len ? -1 : 0;
    if (letter == 'c') {
        struct str name = take_while(t, isalpha, 1);

        return name.len ? name.ptr[0] % 32 : -1;
    }
    /* ECMA-262 allows fewer, but an escaped mark means the same in every dialect. */
    return letter == ' ' || ispunct((unsigned char)letter) ? letter : -1;
}

static int translate_property(struct translation *t, char letter)
{
    bool opened = take(t, "{");

    if (!take(t, "General_Category="))
        take(t, "gc=");
    struct str name = take_while(t, is_name_part, SIZE_MAX);
    if (!opened || !take(t, "}"))
        return error_set(t->error, "\\%c must be followed by a property name in braces", letter);
    for (size_t i = 0; i < COUNT(categories); i++)
        if (str_equal(name, str_of(categories[i][0])))
            name = str_of(categories[i][1]);
    buf_printf(&t->out, "\\%c{%.*s}", letter, (int)name.len, name.ptr);
    return TOKEN_SET;
}

static int translate_escape(struct translation *t)
{
    static const char sets[] = "dDwWsS";

    if (t->rest.len == 0 || !isprint((unsigned char)t->rest.ptr[0]))
        return error_set(t->error, "a backslash must be followed by an ASCII letter or mark");
    char letter = advance(t, 1).ptr[0];
    const char *set = strchr(sets, letter);

    if (set) {
        buf_puts(&t->out, class_escapes[set - sets]);
        return TOKEN_SET;
    }
    if (letter == 'p' || letter == 'P')
        return translate_property(t, letter);
    if (letter == 'k' || (letter >= '1' && letter <= '9'))
        return error_set(t->error, "backreferences (\\%c) are not supported", letter);
    long character = take_escaped_character(t, letter);
    if (character < 0)
        return error_set(t->error, "the escape \\%c is unknown or malformed", letter);
    buf_printf(&t->out, "\\x{%lx}", character);
    return TOKEN_CHARACTER;
}

/* A character or an escape, in the form that it has inside a bracket. */
static int translate_member(struct translation *t)
{
    uint32_t character;

    if (take(t, "\\"))
        return translate_escape(t);
    if (advance(t, utf8_decode(t->rest, &character)).len == 0)
        return error_set(t->error, t->rest.len ? "it is not UTF-8" : "a '[' is never closed");
    buf_printf(&t->out, "\\x{%x}", character);
    return TOKEN_CHARACTER;
}

static int translate_bracket(struct translation *t)
{
    bool negated = take(t, "^");

    if (take(t, "]")) {
        buf_puts(&t->out, negated ? "[" EVERYTHING "]" : "[^" EVERYTHING "]");
        return TOKEN_SET;
    }
    buf_puts(&t->out, negated ? "[^" : "[");
    while (!copy(t, "]")) {
        int first = translate_member(t);

        if (first < 0)
            return -1;
        if (comes(t, "-]") || !copy(t, "-"))
            continue;
        int last = translate_member(t);
        if (last < 0)
            return -1;
        if (first != TOKEN_CHARACTER || last != TOKEN_CHARACTER)
            return error_set(t->error, "a range must be between two characters; write \\- for '-'");
    }
    return TOKEN_SET;
}

/* Nothing reads a capture, so no group makes one. */
static int translate_group(struct translation *t)
{
    buf_puts(&t->out, "(?");
    if (take(t, "?")) {
        if (copy(t, "=") || copy(t, "!") || copy(t, "<=") || copy(t, "<!"))
            return TOKEN_OTHER;
        if (!take(t, ":") &&
            !(take(t, "<") && take_while(t, is_name_part, SIZE_MAX).len && take(t, ">")))
            return error_set(t->error, "\"(?\" must start a lookaround, a named group or \"(?:\"; "
                                       "flags are not supported");
    }
    buf_putc(&t->out, ':');
    return TOKEN_OTHER;
}

static int translate_repeat(struct translation *t, int repeated)
{
    char mark = advance(t, 1).ptr[0];

    buf_putc(&t->out, mark);
    if (mark == '{') {
        struct str least = take_while(t, isdigit, SIZE_MAX);

        buf_put(&t->out, least);
        if (copy(t, ","))
            buf_put(&t->out, take_while(t, isdigit, SIZE_MAX));
        if (least.len == 0 || !copy(t, "}"))
            return error_set(t->error, "a '{' must start {n}, {n,} or {n,m}, or be escaped");
    }
    if (repeated == TOKEN_OTHER)
        return error_set(t->error, "a '%c' has nothing to repeat", mark);
    copy(t, "?");
    return TOKEN_OTHER;
}

static int translate_token(struct translation *t, int previous)
{
    if (comes(t, "*") || comes(t, "+") || comes(t, "?") || comes(t, "{"))
        return translate_repeat(t, previous);
    if (comes(t, "]") || comes(t, "}"))
        return error_set(t->error, "a '%c' closes nothing, and must be escaped", t->rest.ptr[0]);
    if (copy(t, "|") || copy(t, "^") || copy(t, "$") || copy(t, "\\b") || copy(t, "\\B"))
        return TOKEN_OTHER;
    if (take(t, "("))
        return translate_group(t);
    if (copy(t, ")"))
        return TOKEN_SET;
    if (take(t, "["))
        return translate_bracket(t);
    if (take(t, ".")) {
        buf_puts(&t->out, "[^\\n\\r\\x{2028}\\x{2029}]");
        return TOKEN_SET;
    }
    buf_putc(&t->out, '[');
    int token = translate_member(t);
    buf_putc(&t->out, ']');
    return token;
}

static struct pattern *compile_translated(struct str text, struct error *error)
{
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    PCRE2_UCHAR cause[256];
    PCRE2_SIZE offset;
    int failure;

    if (!context)
        abort();
    pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text.ptr, text.len, options, &failure, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        pcre2_get_error_message(failure, cause, sizeof cause);
        error_set(error, "%s", cause);
    }
    return (struct pattern *)code;
}

struct pattern *pattern_compile(struct str source, struct error *error)
{
    struct translation t = {.rest = source, .error = error};
    int token = TOKEN_OTHER;

    while (token >= 0 && t.rest.len > 0)
        token = translate_token(&t, token);
    struct pattern *pattern = token < 0 ? NULL : compile_translated(buf_str(&t.out), error);
    buf_free(&t.out);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

void matcher_free(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
}

struct meter {
    int64_t steps;
    size_t position;
};

/*
 * PCRE2's own match limit starts afresh at each position and doesn't count the characters that a
 * repeat passes, so it lets a quadratic search run for minutes. This is called before each item.
 */
static int charge(pcre2_callout_block *at, void *context)
{
    struct meter *meter = context;

    meter->steps -= 1 + labs((long)at->current_position - (long)meter->position) / BYTES_PER_STEP;
    meter->position = at->current_position;
    return meter->steps < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

enum match pattern_search(const struct pattern *pattern, struct str text, struct matcher *matcher,
                          int64_t *steps)
{
    struct meter meter = {.steps = *steps - 1 - (int64_t)(text.len / BYTES_PER_STEP)};

    if (!matcher->data) {
        matcher->data = pcre2_match_data_create(1, NULL);
        matcher->context = pcre2_match_context_create(NULL);
        if (!matcher->data || !matcher->context)
            abort();
        pcre2_set_heap_limit(matcher->context, HEAP_LIMIT_KIB);
        pcre2_set_match_limit(matcher->context, UINT32_MAX);
    }
    pcre2_set_callout(matcher->context, charge, &meter);
    int found = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text.ptr, text.len, 0, 0,
                            matcher->data, matcher->context);
    *steps = meter.steps;
    if (found >= 0)
        return MATCH_YES;
    return found == PCRE2_ERROR_NOMATCH ? MATCH_NO : MATCH_UNDECIDED;
}
