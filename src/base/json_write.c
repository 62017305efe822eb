#include "base/json.h"

enum layout {
    COMPACT,
    INDENTED,
    CANONICAL
};

struct member {
    struct str key;
    const json_t *value;
};

static void write_value(struct buf *out, const json_t *value, enum layout layout, int depth);

static void write_escape(struct buf *out, unsigned char c)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = c ? strchr(special, c) : NULL;

    if (found)
        buf_add(out, (char[]){'\\', letters[found - special]}, 2);
    else if (c < 0x20)
        buf_printf(out, "\\u%04x", c);
    else
        buf_puts(out, "\xef\xbf\xbd");
}

void json_write_string(struct buf *out, struct str text)
{
    size_t written = 0, len;
    uint32_t character;

    buf_putc(out, '"');
    for (size_t at = 0; at < text.len; at += len) {
        unsigned char c = (unsigned char)text.ptr[at];

        if (c < 0x80)
            len = c >= 0x20 && c != '"' && c != '\\';
        else
            len = utf8_decode((struct str){text.ptr + at, text.len - at}, &character);
        if (len == 0) {
            buf_add(out, text.ptr + written, at - written);
            write_escape(out, c);
            written = at + (len = 1);
        }
    }
    if (written < text.len)
        buf_add(out, text.ptr + written, text.len - written);
    buf_putc(out, '"');
}

/* In UTF-16, U+E000 to U+FFFF (lead bytes EE and EF) come after the supplementary planes. */
static int utf16_rank(char byte)
{
    unsigned char c = (unsigned char)byte;

    return c == 0xee || c == 0xef ? c + 0x100 : c;
}

static int compare_members(const void *left, const void *right)
{
    struct str a = ((const struct member *)left)->key, b = ((const struct member *)right)->key;

    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (a.ptr[i] != b.ptr[i])
            return utf16_rank(a.ptr[i]) - utf16_rank(b.ptr[i]);
    return (a.len > b.len) - (a.len < b.len);
}

static void new_line(struct buf *out, enum layout layout, int depth)
{
    if (layout == INDENTED)
        buf_printf(out, "\n%*s", depth * 2, "");
}

static void write_object(struct buf *out, const json_t *object, enum layout layout, int depth)
{
    AUTO_FREE struct member *members = xrealloc(NULL, json_object_size(object), sizeof *members);
    size_t count = 0, key_len;
    const char *key;
    json_t *value;

    json_object_keylen_foreach((json_t *)object, key, key_len, value)
        members[count++] = (struct member){{key, key_len}, value};
    if (layout == CANONICAL)
        qsort(members, count, sizeof *members, compare_members);

    buf_putc(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_putc(out, ',');
        new_line(out, layout, depth + 1);
        json_write_string(out, members[i].key);
        buf_puts(out, layout == INDENTED ? ": " : ":");
        write_value(out, members[i].value, layout, depth + 1);
    }
    if (count > 0)
        new_line(out, layout, depth);
    buf_putc(out, '}');
}

static void write_array(struct buf *out, const json_t *array, enum layout layout, int depth)
{
    size_t count = json_array_size(array);

    buf_putc(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_putc(out, ',');
        new_line(out, layout, depth + 1);
        write_value(out, json_array_get(array, i), layout, depth + 1);
    }
    if (count > 0)
        new_line(out, layout, depth);
    buf_putc(out, ']');
}

static void write_value(struct buf *out, const json_t *value, enum layout layout, int depth)
{
    if (json_is_object(value))
        write_object(out, value, layout, depth);
    else if (json_is_array(value))
        write_array(out, value, layout, depth);
    else if (json_is_string(value))
        json_write_string(out, json_str(value));
    else if (json_is_number(value))
        json_write_number(out, json_number_value(value));
    else if (json_is_boolean(value))
        buf_puts(out, json_is_true(value) ? "true" : "false");
    else
        buf_puts(out, "null");
}

void json_write(struct buf *out, const json_t *value)
{
    write_value(out, value, COMPACT, 0);
}

void json_write_indented(struct buf *out, const json_t *value)
{
    write_value(out, value, INDENTED, 0);
}

void json_write_canonical(struct buf *out, const json_t *value)
{
    write_value(out, value, CANONICAL, 0);
}
