#include "base/js_tokens.h"

#include <ctype.h>

enum {
    LAST_CHARACTER = 0x10ffff
};

static uint32_t take_character(struct str *text)
{
    uint32_t c = (unsigned char)*text->ptr;
    size_t len = utf8_decode(*text, &c) ?: 1;

    *text = (struct str){text->ptr + len, text->len - len};
    if (c == '\r' && text->len && *text->ptr == '\n')
        return take_character(text);
    return c;
}

static bool is_newline(uint32_t c)
{
    return c == '\n' || c == '\r' || c == 0x2028 || c == 0x2029;
}

static uint32_t take_hex(struct str *text, size_t most)
{
    uint32_t value = 0;

    while (most-- && text->len && isxdigit((unsigned char)*text->ptr) && value <= LAST_CHARACTER) {
        uint32_t digit = take_character(text);

        value = value * 16 + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return value <= LAST_CHARACTER ? value : 0xfffd;
}

/* What follows \u. */
static uint32_t take_code(struct str *text)
{
    if (!text->len || *text->ptr != '{')
        return take_hex(text, 4);
    take_character(text);
    uint32_t c = take_hex(text, SIZE_MAX);
    if (text->len)
        take_character(text);
    return c;
}

/* The same, but it joins a pair of surrogates. A lone one becomes U+FFFD. */
static uint32_t take_unicode(struct str *text)
{
    uint32_t high = take_code(text);

    if (high < 0xd800 || high > 0xdfff)
        return high;
    if (high >= 0xdc00 || !str_starts_with(*text, STR("\\u")))
        return 0xfffd;

    struct str after = {text->ptr + 2, text->len - 2};
    uint32_t low = take_code(&after);
    if (low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *text = after;
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static void put_escape(struct buf *out, struct str *text)
{
    static const char letters[] = "bfnrtv0", meanings[] = "\b\f\n\r\t\v";
    const char *letter = memchr(letters, *text->ptr, sizeof letters - 1);
    uint32_t c = take_character(text);

    if (letter)
        buf_putc(out, meanings[letter - letters]);
    else if (c == 'x')
        buf_put_utf8(out, take_hex(text, 2));
    else if (c == 'u')
        buf_put_utf8(out, take_unicode(text));
    else if (!is_newline(c))
        buf_put_utf8(out, c);
}

void js_string_value(struct buf *out, struct str literal)
{
    struct str text = {literal.ptr + 1, literal.len >= 2 ? literal.len - 2 : 0};

    buf_puts(out, "");
    while (text.len) {
        uint32_t c = take_character(&text);

        if (c == '\\' && text.len)
            put_escape(out, &text);
        else
            buf_put_utf8(out, c);
    }
}

void js_position(struct buf *out, struct str source, const char *place)
{
    struct str before = {source.ptr, (size_t)(place - source.ptr)};
    size_t line = 1, column = 1;

    while (before.len) {
        uint32_t c = take_character(&before);

        line += is_newline(c);
        column = is_newline(c) ? 1 : column + 1 + (c >= 0x10000); /* in UTF-16, as V8 counts */
    }
    buf_printf(out, "%zu:%zu", line, column);
}
