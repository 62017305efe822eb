#include "base/str.h"

int str_index(struct str text, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && str_equal(text, str_of(names[i])))
            return (int)i;
    return -1;
}

bool str_to_uint(struct str text, int64_t max, int64_t *out)
{
    int64_t value = 0;

    if (text.len == 0)
        return false;
    for (size_t i = 0; i < text.len; i++) {
        int digit = text.ptr[i] - '0';

        if (digit < 0 || digit > 9 || digit > max || value > (max - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *out = value;
    return true;
}

size_t utf8_decode(struct str text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.ptr;

    if (text.len == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    size_t len = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    if (len < 2 || len > 4 || len > text.len)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[len] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return len;
}

size_t utf8_valid_length(struct str text)
{
    size_t at = 0, len;
    uint32_t character;

    while (at < text.len &&
           (len = utf8_decode((struct str){text.ptr + at, text.len - at}, &character)))
        at += len;
    return at;
}
