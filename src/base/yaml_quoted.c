/*
 * The content of quoted scalars (YAML 1.2, section 7.3). libfyaml 0.7 finds their ends and checks
 * their escapes, but silently misreads '''' and a \\ before an escaped line break.
 */
#include "base/yaml_scalar.h"

/* Removes a \x, \u or \U escape, from its letter on. */
static uint32_t take_code(struct str *text)
{
    struct str letter = str_take(text, "xuU", 1);
    size_t count = *letter.ptr == 'x' ? 2 : *letter.ptr == 'u' ? 4 : 8;
    struct str digits = str_take(text, "0123456789abcdefABCDEF", count);
    char copy[9] = "";

    return (uint32_t)strtoul(memcpy(copy, digits.ptr, digits.len), NULL, 16);
}

/* Removes an escape, from after its backslash. */
static uint32_t take_escape(struct str *text)
{
    static const char letters[] = "0abtnvfreN_LP";
    static const uint32_t meanings[] = {0,    '\a', '\b', '\t', '\n',   '\v',  '\f',
                                        '\r', 0x1b, 0x85, 0xa0, 0x2028, 0x2029};
    uint32_t c = 0;

    if (text->len > 0 && strchr("xuU", *text->ptr)) {
        c = take_code(text);
        /* JSON writes a character past U+FFFF as two surrogates. */
        if (c >= 0xd800 && c < 0xdc00 && str_take(text, "\\", 1).len)
            c = 0x10000 + ((c - 0xd800) << 10) + (take_code(text) - 0xdc00);
        return c;
    }
    struct str letter = str_take(text, letters, 1);
    if (letter.len)
        return meanings[strchr(letters, *letter.ptr) - letters];

    size_t len = utf8_decode(*text, &c);
    *text = (struct str){text->ptr + len, text->len - len};
    return c;
}

/* One line break is a space, unless it is escaped; each further one is a line feed. */
static void put_space(struct buf *out, struct str space, bool escaped)
{
    size_t breaks = 0;

    for (size_t at = 0; at < space.len; at++)
        if (yaml_ends_line(space, at) && breaks++ > 0)
            buf_putc(out, '\n');
    if (breaks == 0)
        buf_put(out, space);
    else if (breaks == 1 && !escaped)
        buf_putc(out, ' ');
}

void yaml_unquote(struct buf *out, struct str text, char quote)
{
    static const char space[] = " \t\r\n";

    while (text.len > 0) {
        if (strchr(space, *text.ptr)) {
            put_space(out, str_take(&text, space, SIZE_MAX), false);
        } else if (quote == '\'' && str_take(&text, "'", 2).len) {
            buf_putc(out, '\'');
        } else if (quote == '"' && str_take(&text, "\\", 1).len) {
            if (text.len > 0 && strchr("\r\n", *text.ptr))
                put_space(out, str_take(&text, space, SIZE_MAX), true);
            else
                buf_put_utf8(out, take_escape(&text));
        } else {
            buf_putc(out, *text.ptr);
            text = (struct str){text.ptr + 1, text.len - 1};
        }
    }
}
