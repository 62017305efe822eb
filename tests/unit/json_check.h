/* What the tests of JSON, schemas and descriptors share. */
#pragma once

#include "base/file.h"
#include "base/json.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define VECTORS "../shared/vectors/"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline json_t *parsed(struct str text, unsigned flags)
{
    struct error error;
    json_t *value = json_parse(text, flags, &error);

    if (!value)
        fail_msg("%s in %.*s", error.message, (int)text.len, text.ptr);
    return value;
}

/* JSON with ' for ", which a C string holds more legibly. */
static inline json_t *json_of(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return parsed(str_of(copy), 0);
}

static inline void read_whole(struct buf *out, const char *path)
{
    struct error error;

    if (file_read(out, path, 1 << 20, &error) < 0)
        fail_msg("%s", error.message);
}

static inline void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static inline void put_times(struct buf *out, const char *text, size_t times)
{
    while (times-- > 0)
        buf_puts(out, text);
}

/* A xorshift generator, so that a failure repeats on any machine. */
static inline uint64_t random_next(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}
