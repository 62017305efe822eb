#include "base/file.h"
#include "fuzz.h"

#include <glob.h>

void seed_files(const char *before, const char *pattern, const char *after)
{
    glob_t found;
    int failed = glob(pattern, GLOB_BRACE, NULL, &found);

    assert(!failed);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUF input = {0};

        buf_puts(&input, before);
        failed = file_read(&input, found.gl_pathv[i], 1 << 20, &(struct error){0});
        assert(!failed);
        buf_puts(&input, after);
        seed(buf_str(&input));
    }
    globfree(&found);
}

struct str take_until(struct str *rest, char separator)
{
    const char *at = memchr(rest->ptr, separator, rest->len);
    struct str part = {rest->ptr, at ? (size_t)(at - rest->ptr) : rest->len};
    size_t used = part.len + (at != NULL);

    *rest = (struct str){rest->ptr + used, rest->len - used};
    return part;
}

unsigned hash_of(struct str input)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < input.len; i++)
        hash = (hash * 257 + (unsigned char)input.ptr[i]) % UINT32_MAX;
    return (unsigned)hash;
}

void check_json_round_trip(const json_t *value)
{
    void (*const writers[])(struct buf *, const json_t *) = {json_write, json_write_indented,
                                                             json_write_canonical};

    for (size_t i = 0; i < COUNT(writers); i++) {
        AUTO_BUF text = {0};
        AUTO_BUF second_text = {0};

        writers[i](&text, value);
        json_auto_t *again = json_parse(buf_str(&text), JSON_DEEP, &(struct error){0});
        assert(json_same(again, value));
        writers[i](&second_text, again);
        assert(str_equal(buf_str(&text), buf_str(&second_text)));
    }
}
