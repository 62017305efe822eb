/* Writes only what readers of YAML 1.1 and of YAML 1.2 agree on. */
#include "base/yaml.h"

#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    IMPLICIT_KEY_MAX_BYTES = 1000 /* readers look only 1024 characters ahead for a key's colon */
};

/* Also what a reader may drop or refuse: a BOM, and non-characters. */
static bool needs_escape(uint32_t c)
{
    return is_unsafe_character(c) || c == 0xfeff || c == 0xfffe || c == 0xffff;
}

void yaml_write_quoted(struct buf *out, struct str text)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";

    buf_putc(out, '"');
    for (size_t at = 0, len; at < text.len; at += len ? len : 1) {
        uint32_t c = 0xfffd;

        len = utf8_decode((struct str){text.ptr + at, text.len - at}, &c);
        const char *found = c > 0 && c < 0x80 ? strchr(special, (int)c) : NULL;
        if (found)
            buf_add(out, (char[]){'\\', letters[found - special]}, 2);
        else if (len == 0 || needs_escape(c))
            buf_printf(out, "\\u%04x", c);
        else
            buf_add(out, text.ptr + at, len);
    }
    buf_putc(out, '"');
}

/* Words and paths. No number, date or indicator starts as they do, so few need quotes. */
static bool can_be_plain(struct str text)
{
    static const char *const words[] = {"y",   "n",    "yes",   "no",  "on",
                                        "off", "true", "false", "null"};

    if (strspn(text.ptr + (*text.ptr == '/'), LETTERS) == 0 ||
        strspn(text.ptr, LETTERS "0123456789 _/.,:;@+=()-") < text.len ||
        strchr(" :", text.ptr[text.len - 1]) || strstr(text.ptr, ": "))
        return false;
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasecmp(text.ptr, words[i]) == 0)
            return false;
    return true;
}

/* A NUL must follow `text`. */
static void write_string(struct buf *out, struct str text)
{
    if (can_be_plain(text))
        buf_put(out, text);
    else
        yaml_write_quoted(out, text);
}

/* To YAML 1.1, 1e+21 is a string and 1.0e+21 a number. */
static void write_number(struct buf *out, double number)
{
    AUTO_BUF text = {0};

    json_write_number(&text, number);
    size_t mantissa = strcspn(text.ptr, ".e");
    buf_add(out, text.ptr, mantissa);
    buf_puts(out, text.ptr[mantissa] == 'e' ? ".0" : "");
    buf_puts(out, text.ptr + mantissa);
}

static bool is_block(const json_t *value)
{
    return json_object_size(value) > 0 || json_array_size(value) > 0;
}

static void write_value(struct buf *out, const json_t *value, int indent);

static void write_member(struct buf *out, struct str key, const json_t *value, int indent)
{
    AUTO_BUF written = {0};

    write_string(&written, key);
    if (written.len > IMPLICIT_KEY_MAX_BYTES)
        buf_printf(out, "? %s\n%*s", written.ptr, indent, "");
    else
        buf_put(out, buf_str(&written));
    if (is_block(value))
        buf_printf(out, ":\n%*s", indent + 2, "");
    else
        buf_puts(out, ": ");
    write_value(out, value, indent + 2);
}

static void write_block(struct buf *out, json_t *block, int indent)
{
    size_t count = 0, key_len;
    const char *key;
    json_t *value;

    json_object_keylen_foreach(block, key, key_len, value) {
        buf_printf(out, "%*s", count++ ? indent : 0, "");
        write_member(out, (struct str){key, key_len}, value, indent);
    }
    json_array_foreach(block, count, value) {
        buf_printf(out, "%*s- ", count ? indent : 0, "");
        write_value(out, value, indent + 2);
    }
}

/* The first line is already indented, and the last one is ended. */
static void write_value(struct buf *out, const json_t *value, int indent)
{
    if (is_block(value)) {
        write_block(out, (json_t *)value, indent);
        return;
    }
    if (json_is_string(value))
        write_string(out, json_str(value));
    else if (json_is_number(value))
        write_number(out, json_number_value(value));
    else
        json_write(out, value);
    buf_putc(out, '\n');
}

void yaml_write(struct buf *out, const json_t *value)
{
    write_value(out, value, 0);
}
