#include "base/buf.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

char *buf_reserve(struct buf *buf, size_t more)
{
    if (buf->size - buf->len > more)
        return buf->ptr + buf->len;

    size_t size = buf->size ? buf->size * 2 : 1000;
    if (size <= buf->len + more)
        size = buf->len + more + 1;
    if (buf->secret && buf->ptr) {
        /* realloc() could leave the old bytes behind. */
        char *moved = memcpy(xmalloc(size), buf->ptr, buf->len);

        free_wiped(buf->ptr);
        buf->ptr = moved;
    } else {
        buf->ptr = xrealloc(buf->ptr, size, 1);
    }
    buf->size = size;
    buf->ptr[buf->len] = '\0';
    return buf->ptr + buf->len;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    va_start(args, format);
    vsnprintf(buf_reserve(buf, len), len + 1, format, args);
    va_end(args);
    buf_grew(buf, len);
}

void buf_put_int(struct buf *buf, int64_t value)
{
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do
        digits[--at] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        digits[--at] = '-';
    buf_add(buf, digits + at, sizeof digits - at);
}

void buf_put_utf8(struct buf *out, uint32_t c)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int tail = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

    buf_putc(out, (char)(leads[tail] | c >> 6 * tail));
    while (tail-- > 0)
        buf_putc(out, (char)(0x80 | (c >> 6 * tail & 0x3f)));
}

void buf_put_hex(struct buf *buf, const void *bytes, size_t len)
{
    sodium_bin2hex(buf_reserve(buf, len * 2), len * 2 + 1, bytes, len);
    buf_grew(buf, len * 2);
}

static void encode(struct buf *buf, struct str bytes, int variant)
{
    size_t size = sodium_base64_encoded_len(bytes.len, variant);

    sodium_bin2base64(buf_reserve(buf, size), size, (const unsigned char *)bytes.ptr, bytes.len,
                      variant);
    buf_grew(buf, size - 1);
}

static bool decode(struct buf *buf, struct str text, int variant)
{
    /* libsodium 1.0.18 reads any byte past ASCII as the last digit. */
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] & 0x80)
            return false;

    size_t size = text.len / 4 * 3 + 2, len = 0;
    int failed = sodium_base642bin((unsigned char *)buf_reserve(buf, size), size, text.ptr,
                                   text.len, NULL, &len, NULL, variant);

    buf_grew(buf, failed ? 0 : len);
    return !failed;
}

void buf_put_base64(struct buf *buf, struct str bytes)
{
    encode(buf, bytes, sodium_base64_VARIANT_ORIGINAL);
}

bool buf_decode_base64(struct buf *buf, struct str text)
{
    return decode(buf, text, sodium_base64_VARIANT_ORIGINAL);
}

void buf_put_base64url(struct buf *buf, const void *bytes, size_t len)
{
    encode(buf, (struct str){bytes, len}, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

bool buf_decode_base64url(struct buf *buf, struct str text)
{
    return decode(buf, text, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    buf->len = len;
    buf->ptr[len] = '\0';
}

void text_normalise(struct buf *text)
{
    struct str raw = buf_str(text);
    size_t len = 0;

    for (size_t i = after_prefix(raw.ptr, BOM) ? strlen(BOM) : 0; i < raw.len; i++)
        if (raw.ptr[i] != '\r' || raw.ptr[i + 1] != '\n')
            text->ptr[len++] = raw.ptr[i] == '\r' ? '\n' : raw.ptr[i];
    if (len < raw.len)
        buf_truncate(text, len);
}

char *buf_take(struct buf *buf)
{
    buf_reserve(buf, 0);
    buf->len = buf->size = 0;
    return TAKE(buf->ptr);
}

void buf_free(struct buf *buf)
{
    if (buf->secret)
        free_wiped(buf->ptr);
    else
        free(buf->ptr);
    *buf = (struct buf){.secret = buf->secret};
}

void buf_put_escaped(struct buf *out, struct str text, bool keep_lines)
{
    buf_reserve(out, text.len);
    buf_grew(out, 0);
    while (text.len) {
        uint32_t c;
        size_t len = utf8_decode(text, &c);

        if (!len)
            buf_printf(out, "\\x%02x", (unsigned char)text.ptr[len++]);
        else if (c == '\n')
            buf_puts(out, keep_lines ? "\n" : "\\n");
        else if (is_unsafe_character(c) && !(keep_lines && c == '\t'))
            buf_printf(out, "\\u%04x", c);
        else
            buf_add(out, text.ptr, len);
        text = (struct str){text.ptr + len, text.len - len};
    }
}
