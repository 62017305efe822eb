#include "client/migration_names.h"

#include "base/file.h"

#include <ctype.h>
#include <fnmatch.h>

#define UNDO "@(down|undo|revert|rollback)"
#define DIGITS "0123456789"
#define GAPS "-_."
#define GAP "[" GAPS "]"

/* "V02_1__a.sql" gives "V2.1 V02_1__a.sql". Only in Flyway's names is "_" a version's dot. */
static char *sort_key(const char *name)
{
    const char *dots = glob_matches("v[0-9]*__*", name) ? "._" : ".";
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

/* Whether it is such as 2_a_down.sql, with 2_a.sql or 2_a_up.sql beside it. */
static bool undoes_twin(const char *path)
{
    static const char *const endings[] = {"", "_up", "-up", ".up", ".do"};

    if (!glob_matches("*" GAP UNDO ".sql", path))
        return false;

    int stem = (int)(strlen(path) - strlen(".sql"));
    while (!strchr(GAPS, path[--stem]))
        continue;
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO_FREE char *other = xasprintf("%.*s%s.sql", stem, path, endings[i]);

        if (path_exists(other))
            return true;
    }
    return false;
}

bool migration_is_undo(const char *path, const char *name)
{
    /* The last two are Postgrator's and Flyway's. */
    return glob_matches(UNDO "?(.sql)", name) || glob_matches("*.@(down|dn).sql", name) ||
           undoes_twin(path) || glob_matches("+([0-9]).@(undo|down).*sql", name) ||
           fnmatch("U[0-9]*([0-9._])__*.sql", name, FNM_EXTMATCH) == 0;
}

/* What follows the version in the file's name, or NULL if it has none. */
static const char *title_of(const char *path)
{
    const char *name = basename(path);

    return glob_matches("?(v)[0-9]*", name) ? name + 1 + strspn(name + 1, DIGITS GAPS) : NULL;
}

static bool may_undo(const char *title, const char *other)
{
    if (glob_matches(UNDO GAP "*", title) &&
        (glob_matches(UNDO ".sql", title) || streq(strpbrk(title, GAPS) + 1, other)))
        return true;
    return glob_matches("?(*" GAP ")down" GAP "*", title) &&
           glob_matches("?(*" GAP ")up" GAP "*", other);
}

static bool is_doubtful(json_t *files, const char *path, const char *title)
{
    const char *other;
    json_t *unused;

    json_object_foreach(files, other, unused) {
        size_t start = (size_t)(title - path);

        if (other != path && strncmp(other, path, start) == 0 && title_of(other) == other + start &&
            may_undo(title, other + start))
            return true;
    }
    return false;
}

const char *migration_find_doubtful(json_t *files)
{
    const char *path;
    json_t *unused;

    json_object_foreach(files, path, unused) {
        const char *title = title_of(path);

        if (title && is_doubtful(files, path, title))
            return path;
    }
    return NULL;
}
