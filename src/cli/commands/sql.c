/* A SQLiteDatabase's rows, schema and ledger, and all of it as SQL. */
#include "base/file.h"
#include "cli/input.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "cli/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 4 << 20,
    LONGEST_CALL_MILLISECONDS = 86400000,
    SHOWN_BLOB_CHARACTERS = 32,
};

#define FLAG_PARAM                                                                                 \
    {                                                                                              \
        "param", 'p', "JSON", "the next placeholder's value: 7, null, '\"text\"'", true            \
    }

static int open_database(struct remote *remote, struct session *session)
{
    /* A load or an export answers only when it is done, and the Host has its own limit for that. */
    session->options.timeout_ms = LONGEST_CALL_MILLISECONDS;
    return remote_open(remote, session, session->args[0], "SQLiteDatabase");
}

static json_t *statement_of(struct session *session)
{
    json_auto_t *params = json_array();
    const json_t *word;
    size_t i;

    json_array_foreach(flag_values(session, "param"), i, word) {
        if (json_array_append_new(params, json_parse(json_str(word), 0, &session->error)) < 0) {
            error_prefix(&session->error, "--param number %zu is not JSON", i + 1);
            hint(session, "text needs its own quotes: -p '\"text\"'");
            return NULL;
        }
    }

    json_t *statement = json_pack("{ss sO}", "sql", session->args[1], "params", params);
    if (!statement)
        error_set(&session->error, "the SQL is not UTF-8");
    return statement;
}

static void add_cell(struct table *table, const json_t *value)
{
    const char *data = json_get_text(value, "data");

    if (json_is_null(value))
        table_add(table, STYLE_DIM, "NULL");
    else if (data)
        table_add(table, STYLE_DIM, "base64:%.*s%s", SHOWN_BLOB_CHARACTERS, data,
                  strlen(data) > SHOWN_BLOB_CHARACTERS ? "..." : "");
    else
        table_add_json(table, STYLE_PLAIN, value);
}

static void print_table(const json_t *rows)
{
    json_t *first = json_array_get(rows, 0), *row, *value;
    AUTO_TABLE table = {.columns = json_object_size(first)};
    const char *name;
    size_t i;

    json_object_foreach(first, name, value)
        table_add(&table, STYLE_BOLD, "%s", name);
    json_array_foreach(rows, i, row)
        json_object_foreach(first, name, value)
            add_cell(&table, json_object_get(row, name));
    table_print(&table);
}

static int run_statement(struct session *session, bool writes)
{
    json_auto_t *statement = statement_of(session);
    AUTO_BUF text = {0};
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (!statement || open_database(&remote, session) < 0)
        return -1;
    /* As the payload, since it may be longer than arguments can be. */
    json_write(&text, statement);
    if (remote_call(&remote, writes ? "execute" : "inspect", json_object(), buf_str(&text),
                    &reply) < 0)
        return -1;

    const json_t *rows = json_object_get(reply.result, "rows");
    if (session->format != FORMAT_TABLE) {
        print_data(session->format, writes ? reply.result : rows);
        return 0;
    }
    if (json_array_size(rows) > 0)
        print_table(rows);
    if (writes)
        note(STYLE_PLAIN, "Rows written: %" PRId64, json_get_int(reply.result, "rowsWritten"));
    else if (json_array_size(rows) == 0)
        note(STYLE_PLAIN, "No rows.");
    return 0;
}

static int run_query(struct session *session)
{
    return run_statement(session, false);
}

static int run_execute(struct session *session)
{
    return run_statement(session, true);
}

static int run_schema(struct session *session)
{
    static const char sql[] =
        "SELECT type, name, tbl_name AS \"table\", sql FROM sqlite_schema WHERE sql NOT NULL "
        "AND name != '_tako_migrations' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY rowid";
    AUTO_REPLY reply = {0};
    struct remote remote;
    const json_t *object;
    size_t i;

    if (open_database(&remote, session) < 0 ||
        remote_call(&remote, "inspect", json_pack("{ss}", "sql", sql), (struct str){0}, &reply) < 0)
        return -1;

    const json_t *objects = json_object_get(reply.result, "rows");
    if (session->format != FORMAT_TABLE) {
        print_data(session->format, objects);
        return 0;
    }
    json_array_foreach(objects, i, object) {
        AUTO_BUF text = {0};

        buf_put(&text, member_str(object, "sql"));
        buf_putc(&text, ';');
        text_normalise(&text);
        print_text(buf_str(&text));
    }
    if (json_array_size(objects) == 0)
        note(STYLE_PLAIN, "No tables. A migration creates them.");
    return 0;
}

static int run_ledger(struct session *session)
{
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (open_database(&remote, session) < 0 ||
        remote_call(&remote, "ledger", json_object(), (struct str){0}, &reply) < 0)
        return -1;
    print_rows(session, json_object_get(reply.result, "entries"), "PATH,APPLIED,SHA-256",
               (const char *const[]){"/path", "/appliedAt", "/sha256"},
               "No migration has been applied.");
    return 0;
}

static int download(struct remote *remote, json_t *transfer, FILE *out)
{
    struct session *session = remote->session;

    for (json_int_t offset = 0;;) {
        AUTO_REPLY piece = {0};

        if (remote_call(remote, "download",
                        json_pack("{sO* sI}", "transfer", transfer, "offset", offset),
                        (struct str){0}, &piece) < 0)
            return -1;
        if (piece.bytes.len == 0)
            return 0;
        offset += (json_int_t)piece.bytes.len;
        if (isatty(fileno(out))) {
            AUTO_BUF safe = {0};

            buf_put_escaped(&safe, buf_str(&piece.bytes), true);
            emit(out, &safe);
        } else if (file_write_fd(fileno(out), buf_str(&piece.bytes)) < 0) {
            return error_errno(&session->error, "cannot write the export");
        }
    }
}

static int run_export(struct session *session)
{
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (open_database(&remote, session) < 0 ||
        remote_call(&remote, "export", json_object(), (struct str){0}, &reply) < 0)
        return -1;
    return download(&remote, json_object_get(reply.result, "transfer"), stdout);
}

/* The arguments that name the uploaded file, or NULL. */
static json_t *upload(struct remote *remote, const char *path)
{
    bool is_stdin = streq(path, "-");
    AUTO_FD fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    json_auto_t *transfer = NULL;
    AUTO_BUF piece = {0};
    json_int_t offset = 0;

    do {
        AUTO_REPLY reply = {0};

        buf_truncate(&piece, 0);
        if (fd < 0 || file_read_some(&piece, fd, PIECE_BYTES) < 0) {
            error_errno(&remote->session->error, "cannot read %s", path);
            return NULL;
        }
        if (remote_call(remote, "upload",
                        json_pack("{so* sI}", "transfer", TAKE(transfer), "offset", offset),
                        buf_str(&piece), &reply) < 0)
            return NULL;
        transfer = json_incref(json_object_get(reply.result, "transfer"));
        offset += (json_int_t)piece.len;
        progress("Sent %" PRId64 " MiB", (int64_t)offset >> 20);
    } while (piece.len == PIECE_BYTES);
    return json_pack("{sO* so*}", "transfer", transfer, "name",
                     json_string(is_stdin ? "stdin" : path));
}

static int send_file(struct session *session, const char *method, bool replace)
{
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (open_database(&remote, session) < 0 ||
        (replace && confirm(session, "Replace every table of %s?", remote.name) < 0))
        return -1;

    json_t *arguments = upload(&remote, session->args[1]);
    if (!arguments)
        return -1;
    if (replace)
        json_object_set(arguments, "replace", json_true());
    if (remote_call(&remote, method, arguments, (struct str){0}, &reply) < 0)
        return strstr(session->error.message, "the database already has tables")
                   ? hint(session, "--replace drops them first, with all their rows")
                   : -1;
    report(session, reply.result, "Statements: %" PRId64 ". Rows written: %" PRId64 ".",
           json_get_int(reply.result, "statements"), json_get_int(reply.result, "rowsWritten"));
    return 0;
}

static int run_file(struct session *session)
{
    return send_file(session, "run", false);
}

static int run_load(struct session *session)
{
    return send_file(session, "load", flag_given(session, "replace"));
}

const struct command command_sql_query = {
    .name = "sql query",
    .arguments = "NAME SQL",
    .summary = "Print the rows of a query",
    .description = "Runs one statement that only reads, within a Worker's limits. Unlike a Worker, "
                   "it may read sqlite_schema and use PRAGMA table_info. The database of an app is "
                   "named after the app and its binding, in lower case.",
    .flags = FLAGS(FLAG_PARAM, FLAG_UID),
    .examples = EXAMPLES({"As a table", "tako sql query shop-db 'SELECT * FROM item LIMIT 10'"},
                         {"As JSON, with a parameter",
                          "tako sql query shop-db 'SELECT * FROM item WHERE id = ?' -p 7 -o json"}),
    .run = run_query,
};

const struct command command_sql_execute = {
    .name = "sql execute",
    .arguments = "NAME SQL",
    .summary = "Run a statement that writes rows",
    .description = "Runs and commits one statement, as a Worker's execute() does. Only a migration "
                   "changes the schema.",
    .flags = FLAGS(FLAG_PARAM, FLAG_UID),
    .examples =
        EXAMPLES({"Delete a row", "tako sql execute shop-db 'DELETE FROM item WHERE id = 7'"}),
    .run = run_execute,
};

const struct command command_sql_run = {
    .name = "sql run",
    .arguments = "NAME FILE",
    .summary = "Run a file of statements in one transaction",
    .description = "The statements may write rows, but not change the schema. If one fails, the "
                   "error has its line, and nothing is written. BEGIN and COMMIT are passed over. "
                   "FILE may be - for stdin.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Add sample rows", "tako sql run shop-db seed.sql"}),
    .run = run_file,
};

const struct command command_sql_schema = {
    .name = "sql schema",
    .arguments = "NAME",
    .summary = "Print a database's tables, indexes, views and triggers",
    .description = "Each is printed as the statement that defines it.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"The schema", "tako sql schema shop-db"}),
    .run = run_schema,
};

const struct command command_sql_ledger = {
    .name = "sql ledger",
    .arguments = "NAME",
    .summary = "List the migrations that a database has had",
    .description = "They are listed in the order that they were applied.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"The ledger", "tako sql ledger shop-db"}),
    .run = run_ledger,
};

const struct command command_sql_export = {
    .name = "sql export",
    .arguments = "NAME",
    .summary = "Print a whole database as SQL",
    .description = "Prints the schema, the rows and the ledger as they were at one moment, while "
                   "Workers go on writing. `tako sql load` and the sqlite3 shell both read it.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Keep a copy", "tako sql export shop-db > shop.sql"},
                         {"Make a local file", "tako sql export shop-db | sqlite3 shop.db"}),
    .run = run_export,
};

const struct command command_sql_load = {
    .name = "sql load",
    .arguments = "NAME FILE",
    .summary = "Fill a database from an export",
    .description =
        "Loads what `tako sql export` or the sqlite3 shell's .dump wrote, in one transaction. The "
        "database must have no tables, unless --replace is given. Even then, the file's ledger "
        "must have every migration that the database has had. FILE may be - for stdin.",
    .flags = FLAGS({"replace", 0, NULL, "drop the database's tables first", false}, FLAG_UID),
    .examples = EXAMPLES({"Go back to a copy", "tako sql load shop-db shop.sql --replace"}),
    .run = run_load,
};
