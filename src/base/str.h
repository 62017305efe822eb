/* Borrowed strings: a pointer and a length, so that NUL is a character like any other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct str {
    const char *ptr;
    size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})

#define BOM "\xef\xbb\xbf" /* the byte order mark, in UTF-8 */

/* NULL gives a string whose `ptr` is NULL. */
static inline struct str str_of(const char *text)
{
    return (struct str){text, text ? strlen(text) : 0};
}

static inline bool str_equal(struct str a, struct str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

/* Its time tells nothing but whether the lengths differ. */
bool str_equal_secret(struct str a, struct str b);

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);

    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

static inline bool ends_with(const char *text, const char *ending)
{
    size_t len = strlen(text), tail = strlen(ending);

    return len >= tail && streq(text + len - tail, ending);
}

static inline bool str_starts_with(struct str text, struct str start)
{
    return text.len >= start.len && memcmp(text.ptr, start.ptr, start.len) == 0;
}

/* Removes from the start of `text`, and returns, up to `max` of the characters in `set`. */
struct str str_take(struct str *text, const char *set, size_t max);
/* Without the white space at either end. */
struct str str_trim(struct str text);
/* Without a BOM at its start. */
struct str str_skip_bom(struct str text);

/* The index of `text` among `names`, or -1. */
int str_index(struct str text, const char *const *names, size_t count);
/* Whether `word` is one of `words`, which spaces separate. */
bool word_among(struct str word, const char *words);
/* As fnmatch(), with patterns such as @(a|b), and in either case. */
bool glob_matches(const char *pattern, const char *text);

/* Reads plain decimal digits, for a value of at most `max`. */
bool str_to_uint(struct str text, int64_t max, int64_t *out);

/* Decodes the character at the start of `text`. Returns its bytes, or 0 if it is not UTF-8. */
size_t utf8_decode(struct str text, uint32_t *character);

/* The length of the longest start of `text` that is UTF-8. */
size_t utf8_valid_length(struct str text);

static inline bool is_utf8(struct str text)
{
    return utf8_valid_length(text) == text.len;
}

/* The length of the longest start of `text` that fits in `max` bytes and splits no character. */
size_t utf8_fit(struct str text, size_t max);
/* Controls of both sets, and the marks that break or reorder a line. */
bool is_unsafe_character(uint32_t c);
