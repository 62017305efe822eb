#include "base/str.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sodium.h>

struct str str_take(struct str *text, const char *set, size_t max)
{
    struct str taken = {text->ptr, 0};

    while (taken.len < text->len && taken.len < max && text->ptr[taken.len] &&
           strchr(set, text->ptr[taken.len]))
        taken.len++;
    *text = (struct str){text->ptr + taken.len, text->len - taken.len};
    return taken;
}

struct str str_trim(struct str text)
{
    while (text.len > 0 && isspace((unsigned char)text.ptr[0]))
        text = (struct str){text.ptr + 1, text.len - 1};
    while (text.len > 0 && isspace((unsigned char)text.ptr[text.len - 1]))
        text.len--;
    return text;
}

struct str str_skip_bom(struct str text)
{
    size_t len = str_starts_with(text, STR(BOM)) ? strlen(BOM) : 0;

    return len ? (struct str){text.ptr + len, text.len - len} : text;
}

int str_index(struct str text, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && str_equal(text, str_of(names[i])))
            return (int)i;
    return -1;
}

bool word_among(struct str word, const char *words)
{
    for (size_t len; *words; words += len + (words[len] == ' ')) {
        len = strcspn(words, " ");
        if (str_equal(word, (struct str){words, len}))
            return true;
    }
    return false;
}

bool glob_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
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

size_t utf8_fit(struct str text, size_t max)
{
    if (text.len <= max)
        return text.len;
    for (int back = 0; back < 3 && max > 0 && (text.ptr[max] & 0xc0) == 0x80; back++)
        max--;
    return max;
}

bool is_unsafe_character(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

bool str_equal_secret(struct str a, struct str b)
{
    return a.len == b.len && sodium_memcmp(a.ptr, b.ptr, a.len) == 0;
}
