#include "cli/form/semver.h"

#include "package/document.h"

#include <inttypes.h>

const char *const step_names[] = {"back", "none", "patch", "minor", "major", "new-line"};

/* Takes what comes before the first `mark` off the front of `text`, and drops the mark. */
static struct str take_until(struct str *text, char mark)
{
    const char *end = memchr(text->ptr, mark, text->len);
    struct str first = {text->ptr, end ? (size_t)(end - text->ptr) : text->len};
    size_t taken = first.len + (end != NULL);

    *text = (struct str){text->ptr + taken, text->len - taken};
    return first;
}

struct semver semver_parse(struct str text)
{
    json_auto_t *value = json_stringn(text.ptr, text.len);
    struct semver version = {.text = text};

    if (shape_check("semver", value, NULL) < 0)
        return (struct semver){0};
    version.prerelease = take_until(&text, '+');
    text = take_until(&version.prerelease, '-');
    for (size_t i = 0; i < COUNT(version.numbers); i++)
        if (!str_to_uint(take_until(&text, '.'), JSON_MAX_INTEGER, &version.numbers[i]))
            return (struct semver){0};
    return version;
}

struct semver semver_of_url(struct str url, struct str *line)
{
    size_t len = url.len - (url.len && url.ptr[url.len - 1] == '/');
    const char *slash = memrchr(url.ptr, '/', len);
    size_t start = slash ? (size_t)(slash + 1 - url.ptr) : 0;

    start += start < len && url.ptr[start] == 'v';
    struct semver version = semver_parse((struct str){url.ptr + start, len - start});

    *line = (struct str){url.ptr, version.text.ptr ? start : url.len};
    return version;
}

static bool is_numeric(struct str word)
{
    return strspn(word.ptr, "0123456789") >= word.len;
}

static int order_of(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_prereleases(struct str a, struct str b)
{
    if (!a.len || !b.len)
        return !a.len - !b.len;
    while (a.len && b.len) {
        struct str x = take_until(&a, '.'), y = take_until(&b, '.');
        int by_length = order_of((int64_t)x.len, (int64_t)y.len);
        int order = is_numeric(y) - is_numeric(x);

        if (!order && is_numeric(x))
            order = by_length;
        if (!order)
            order = memcmp(x.ptr, y.ptr, by_length < 0 ? x.len : y.len);
        if (order || by_length)
            return order ? order : by_length;
    }
    return !b.len - !a.len;
}

int semver_compare(const struct semver *a, const struct semver *b)
{
    for (size_t i = 0; i < COUNT(a->numbers); i++)
        if (a->numbers[i] != b->numbers[i])
            return order_of(a->numbers[i], b->numbers[i]);
    return compare_prereleases(a->prerelease, b->prerelease);
}

enum version_step semver_step(const struct semver *from, const struct semver *to)
{
    int order = semver_compare(from, to);

    if (order >= 0)
        return order ? STEP_BACK : STEP_NONE;
    for (size_t i = 0; i < COUNT(to->numbers); i++)
        if (from->numbers[i] != to->numbers[i])
            return STEP_MAJOR - i;
    /* A pre-release may still change as much as the release that it leads to. */
    if (to->numbers[2])
        return STEP_PATCH;
    return to->numbers[1] ? STEP_MINOR : STEP_MAJOR;
}

char *semver_next(const struct semver *from, enum version_step step)
{
    const int64_t *n = from->numbers;
    struct semver release = *from;

    release.prerelease.len = 0;
    if (semver_step(from, &release) >= step)
        return xasprintf("%" PRId64 ".%" PRId64 ".%" PRId64, n[0], n[1], n[2]);
    return xasprintf("%" PRId64 ".%" PRId64 ".%" PRId64, n[0] + (step == STEP_MAJOR),
                     step == STEP_MAJOR ? 0 : n[1] + (step == STEP_MINOR),
                     step == STEP_PATCH ? n[2] + 1 : 0);
}

bool semver_starts_line(const struct semver *version)
{
    return version->numbers[0] + version->numbers[1] == 1 && version->numbers[2] == 0;
}
