/* Files that would do harm if they were taken for what their folder says they are. */
#include "client/artifact.h"

#include <ctype.h>

enum {
    MAX_MARK_BYTES = 80,
    TOKEN_BYTES = 48,
};

/* A page or a script that quotes a key does not start like a PEM file. */
static bool is_private_key(struct str content)
{
    static const char end[] = "PRIVATE KEY-----";

    return content.len && after_prefix(content.ptr, "-----BEGIN ") &&
           memmem(content.ptr, content.len, end, strlen(end));
}

static bool is_token(struct str content)
{
    return content.len >= TOKEN_BYTES && content.len <= TOKEN_BYTES + strlen("\r\n") &&
           glob_matches("tako_+([-_a-z0-9])*([\r\n])", content.ptr);
}

/* By the application_id in SQLite's header. */
static bool is_backup(struct str content)
{
    return content.len > 72 && after_prefix(content.ptr, "SQLite format 3") &&
           after_prefix(content.ptr + 68, "TakB");
}

static const char *secret_in(const char *path, struct str content)
{
    if (is_private_key(content))
        return "a private key";
    if (is_token(content))
        return "a Host's token";
    if (is_backup(content))
        return "a Host's backup";
    if (glob_matches("?(*/)contexts.json", path) && content.len && strstr(content.ptr, "\"tako_"))
        return "the CLI's file of tokens";
    /* Some 3D engines keep their lighting in a binary .env file. */
    if (glob_matches("*.@(env|tfvars|tfvars.json)", path) && content.len &&
        strlen(content.ptr) == content.len)
        return "a file of settings, which often holds secrets";
    return glob_matches("*.tfstate?(.*)", path) ? "a Terraform state" : NULL;
}

/* Matches the start of a line without the characters that `is_left_out` takes. */
static bool reads_as(const char *pattern, struct str line, int (*is_left_out)(int))
{
    char kept[MAX_MARK_BYTES + 1] = "";
    size_t count = 0;

    for (size_t i = 0; i < line.len && count < MAX_MARK_BYTES; i++)
        if (!is_left_out((unsigned char)line.ptr[i]))
            kept[count++] = line.ptr[i];
    return glob_matches(pattern, kept);
}

/* Those of goose, dbmate, sql-migrate, micrate, node-sqlite, Play, tern and MyBatis. */
static bool is_undo_mark(struct str line)
{
    return reads_as("--@(+goosedown|migrate:down*|+mi[gc]ratedown*|down|!downs|"
                    "--createabove/dropbelow----|//@undo)",
                    line, isspace);
}

static int is_decoration(int c)
{
    return !isalnum(c) && c != ':' && c != '(';
}

/* As people write it: "-- ==== Down migration ====", or "-- To roll back: drop the table". */
static bool is_undo_heading(struct str line)
{
    return reads_as("?(to|migrate|migration)@(down|downgrade|undo|revert|rollback)"
                    "?(migration|section|script)?([:(]*)",
                    line, is_decoration);
}

static bool is_comment(struct str line)
{
    const char *end = after_prefix(line.ptr, "/*") ? memmem(line.ptr, line.len, "*/", 2) : NULL;

    return after_prefix(line.ptr, "--") ||
           (end && end + 2 + strspn(end + 2, " \t\r") == line.ptr + line.len);
}

/* Where the reading of a migration stands. The last two are lines' numbers, or 0. */
struct reading {
    bool has_begun, in_statement;
    size_t mark, heading;
};

/* A heading over statements that are comments too has said all there is of the undoing. */
static void read_comment(struct reading *reading, struct str line, size_t number)
{
    if (reading->in_statement)
        return;
    if (is_undo_mark(line))
        reading->mark = number;
    else if (memchr(line.ptr, ';', line.len))
        reading->heading = 0;
    else if (reading->has_begun && is_undo_heading(line))
        reading->heading = number;
}

/*
 * The number of the line that starts a section which undoes the migration, or 0. A heading is less
 * sure than a tool's mark, so it counts only over a statement that takes something away.
 */
static size_t undo_section(const char *sql)
{
    struct reading reading = {0};

    for (size_t number = 1; *sql; number++) {
        sql += strspn(sql, " \t\r");

        struct str line = {sql, strcspn(sql, "\n")};

        sql += line.len + (sql[line.len] == '\n');
        if (is_comment(line)) {
            read_comment(&reading, line, number);
        } else if (line.len) {
            bool removes = reading.heading && reads_as("@(drop|delete|alter)*", line, isspace);

            if (reading.mark || removes)
                return reading.mark ?: reading.heading;
            reading = (struct reading){true, .in_statement = !memchr(line.ptr, ';', line.len)};
        }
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
