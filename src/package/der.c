#include "package/der.h"

struct str bytes_take(struct str *rest, size_t len)
{
    struct str taken = {rest->ptr, len};

    if (!rest->ptr || len > rest->len)
        return *rest = (struct str){0};
    *rest = (struct str){rest->ptr + len, rest->len - len};
    return taken;
}

uint64_t bytes_number(struct str bytes)
{
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    return number;
}

void bytes_put_number(struct buf *out, uint64_t number, size_t len)
{
    while (len--)
        buf_putc(out, (char)(number >> 8 * len));
}

/* How many bytes follow the first in the shortest form of a length. */
static size_t length_bytes(uint64_t len)
{
    return len < 0x80 ? 0 : 8 - (size_t)__builtin_clzll(len) / 8;
}

struct der der_take(struct str *rest, int tag)
{
    struct str at = *rest;
    uint64_t found = bytes_number(bytes_take(&at, 1)), len = bytes_number(bytes_take(&at, 1));

    if (len >= 0x80) {
        size_t count = len - 0x80;

        len = bytes_number(bytes_take(&at, count));
        if (count == 0 || count != length_bytes(len))
            return (struct der){0};
    }

    struct str content = bytes_take(&at, len);
    if (!content.ptr || (tag != DER_ANY && found != (uint64_t)tag))
        return (struct der){0};
    return (struct der){bytes_take(rest, rest->len - at.len), content};
}

struct str der_only(struct str bytes, int tag)
{
    struct der element = der_take(&bytes, tag);

    return bytes.len ? (struct str){0} : element.content;
}

void der_put(struct buf *out, int tag, struct str content)
{
    size_t count = length_bytes(content.len);

    buf_putc(out, (char)tag);
    buf_putc(out, (char)(count ? 0x80 + count : content.len));
    bytes_put_number(out, content.len, count);
    buf_put(out, content);
}

struct str base64_decode(struct pool *pool, struct str text)
{
    AUTO_BUF bytes = {0};

    if (!text.ptr || !buf_decode_base64(&bytes, text))
        return STR("");
    return (struct str){pool_copy(pool, bytes.ptr, bytes.len), bytes.len};
}

struct str base64_at(struct pool *pool, const json_t *root, const char *pointer)
{
    return base64_decode(pool, json_str(json_pointer_get(root, pointer)));
}
