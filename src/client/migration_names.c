#include "client/migration_names.h"

#include "base/file.h"

#include <ctype.h>
#include <fnmatch.h>

#define UNDO "@(down|undo|revert|rollback)"
#define DIGITS "0123456789"
#define BETWEEN_WORDS "-_."

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* "V02_1__a.sql" gives "V2.1 V02_1__a.sql". Only in Flyway's names is "_" a version's dot. */
static char *sort_key(const char *name)
{
    const char *dots = matches("v[0-9]*__*", name) ? "._" : ".";
    const char *rest = name + strcspn(name, DIGITS);
    AUTO_BUF key = {0};

    buf_put(&key, (struct str){name, (size_t)(rest - name)});
    while (isdigit((unsigned char)*rest)) {
        while (*rest == '0' && isdigit((unsigned char)rest[1]))
            rest++;
        for (; isdigit((unsigned char)*rest); rest++)
            buf_putc(&key, *rest);
        if (strspn(rest, dots) == 1 && isdigit((unsigned char)*++rest))
            buf_putc(&key, '.');
    }
    buf_printf(&key, " %s", name);
    return buf_take(&key);
}

int migration_compare(const char *name, const char *other)
{
    AUTO_FREE char *first = sort_key(name), *second = sort_key(other);

    return strverscmp(first, second);
}

/* Whether there is a file with "up", "do" or nothing for the word, and its sign, in `path`. */
static bool has_twin(const char *path, const char *word, size_t length)
{
    static const char *const others[] = {"", "_up", "-up", ".up", "_do", "-do", ".do"};

    for (size_t i = 0; i < COUNT(others); i++) {
        AUTO_FREE char *twin =
            xasprintf("%.*s%s%s", (int)(word - path), path, others[i], word + length);

        if (path_exists(twin))
            return true;
    }
    return false;
}

bool migration_is_undo(const char *path, const char *name)
{
    /* The last two are Postgrator's and Flyway's. */
    if (matches(UNDO, name) || matches("?(*.)down.sql", name) ||
        matches("+([0-9]).@(undo|down).*sql", name) ||
        fnmatch("U[0-9]*([0-9._])__*.sql", name, FNM_EXTMATCH) == 0)
        return true;
    for (const char *word = path + strlen(path) - strlen(name);
         (word = strpbrk(word, BETWEEN_WORDS)); word++)
        if (matches("?" UNDO "[" BETWEEN_WORDS "]*", word) &&
            has_twin(path, word, 1 + strcspn(word + 1, BETWEEN_WORDS)))
            return true;
    return false;
}

static bool shares_start(json_t *files, const char *path, size_t length)
{
    const char *other;
    json_t *unused;

    json_object_foreach(files, other, unused)
        if (!streq(other, path) && strncmp(other, path, length) == 0)
            return true;
    return false;
}

const char *migration_find_doubtful(json_t *files)
{
    const char *path;
    json_t *unused;

    json_object_foreach(files, path, unused) {
        const char *name = basename(path);

        if (matches("+([0-9])+([" BETWEEN_WORDS "])" UNDO ".sql", name) &&
            shares_start(files, path, (size_t)(name - path) + strspn(name, DIGITS) + 1))
            return path;
    }
    return NULL;
}
