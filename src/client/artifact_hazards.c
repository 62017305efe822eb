/* Files that would do harm if they were taken for what their folder says they are. */
#include "client/artifact.h"

#include <ctype.h>
#include <fnmatch.h>

enum {
    MAX_MARK_BYTES = 80
};

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* A page or a script that quotes a key does not start like a PEM file. */
static bool is_private_key(struct str content)
{
    static const char end[] = "PRIVATE KEY-----";

    return content.len && after_prefix(content.ptr, "-----BEGIN ") &&
           memmem(content.ptr, content.len, end, strlen(end));
}

static const char *secret_in(const char *path, struct str content)
{
    if (is_private_key(content))
        return "a private key";
    if (matches("?(*/)admin.token", path))
        return "a Host's token";
    return matches("*.tfstate?(.*)", path) ? "a Terraform state" : NULL;
}

/* Those of goose, dbmate, sql-migrate, node-sqlite, Play, tern and MyBatis. */
static bool is_undo_mark(struct str line)
{
    char letters[MAX_MARK_BYTES + 1] = "";
    size_t count = 0;

    for (size_t i = 0; i < line.len && count < MAX_MARK_BYTES; i++)
        if (!isspace((unsigned char)line.ptr[i]))
            letters[count++] = line.ptr[i];
    return matches("--@(+goosedown|migrate:down*|+migratedown*|down|!downs|"
                   "--createabove/dropbelow----|//@undo)",
                   letters);
}

/* The number of a line that is such a mark, between statements and with SQL after it; or 0. */
static size_t undo_section(const char *sql)
{
    bool in_statement = false;
    size_t mark = 0;

    for (size_t number = 1; *sql; number++) {
        sql += strspn(sql, " \t\r");

        struct str line = {sql, strcspn(sql, "\n")};
        bool is_comment = after_prefix(sql, "--");

        if (is_comment && !in_statement && is_undo_mark(line))
            mark = number;
        else if (!is_comment && line.len && mark)
            return mark;
        else if (!is_comment && line.len)
            in_statement = !memchr(line.ptr, ';', line.len);
        sql += line.len + (sql[line.len] == '\n');
    }
    return 0;
}

int artifact_check_file(enum artifact_kind kind, const char *folder, const char *path,
                        struct str content, struct error *error)
{
    const char *secret = kind == ARTIFACT_ASSETS ? secret_in(path, content) : NULL;
    size_t line = kind == ARTIFACT_MIGRATIONS && content.len ? undo_section(content.ptr) : 0;

    if (secret)
        return error_set(error, "%s/%s is %s, and would be public; move it out of the folder",
                         folder, path, secret);
    if (line)
        return error_set(error,
                         "%s/%s:%zu starts a section that undoes the migration, and the whole file "
                         "would run; move that section to a file whose name ends in .down.sql",
                         folder, path, line);
    return 0;
}
