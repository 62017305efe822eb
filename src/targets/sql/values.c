/* Values between JSON and SQLite. Nothing is rounded, and nothing changes its type. */
#include "targets/sql/internal.h"

#include <math.h>

enum {
    MAX_VALUE_LENGTH = 1000000
};

static bool is_portable(double number)
{
    return fabs(number) <= JSON_MAX_INTEGER;
}

/* Each returns SQLite's code, or -1 with the failure set. */

static int bind_number(sqlite3_stmt *statement, int place, double number,
                       struct db_failure *failure)
{
    if (!is_portable(number))
        return db_fail(failure, DB_RANGE, "parameter %d is beyond 2^53 - 1", place);
    return number == (double)(int64_t)number ? sqlite3_bind_int64(statement, place, (int64_t)number)
                                             : sqlite3_bind_double(statement, place, number);
}

size_t text_length(struct str text, unsigned rights)
{
    size_t length = text.len;

    for (size_t i = 0; i < text.len && (rights & DB_CHARACTERS); i++)
        length -= (text.ptr[i] & 0xc0) == 0x80;
    return length;
}

const char *text_unit(unsigned rights)
{
    return rights & DB_CHARACTERS ? "characters" : "bytes";
}

static int refuse_size(int place, const char *unit, struct db_failure *failure)
{
    return db_fail(failure, DB_BAD_SQL, "parameter %d is longer than %d %s", place,
                   MAX_VALUE_LENGTH, unit);
}

static int bind_blob(sqlite3_stmt *statement, int place, const json_t *value,
                     struct db_failure *failure)
{
    struct str encoding = member_str(value, "encoding");
    struct str data = member_str(value, "data");
    AUTO_BUF bytes = {0};

    if (json_object_size(value) != 2 || !data.ptr || !str_equal(encoding, STR("base64")))
        return db_fail(failure, DB_BAD_SHAPE,
                       "parameter %d must be null, a number, a string or "
                       "{encoding: \"base64\", data: string}",
                       place);
    if (!buf_decode_base64(&bytes, data))
        return db_fail(failure, DB_BAD_SQL,
                       "parameter %d is not base64 with padding and without line breaks", place);
    if (bytes.len > MAX_VALUE_LENGTH)
        return refuse_size(place, "bytes", failure);
    return sqlite3_bind_blob(statement, place, buf_str(&bytes).ptr, (int)bytes.len,
                             SQLITE_TRANSIENT);
}

static int bind_value(sqlite3_stmt *statement, int place, const json_t *value, unsigned rights,
                      struct db_failure *failure)
{
    struct str text = json_str(value);

    if (json_is_null(value))
        return sqlite3_bind_null(statement, place);
    if (json_is_number(value))
        return bind_number(statement, place, json_number_value(value), failure);
    if (!text.ptr)
        return bind_blob(statement, place, value, failure);
    if (text_length(text, rights) > MAX_VALUE_LENGTH)
        return refuse_size(place, text_unit(rights), failure);
    return sqlite3_bind_text(statement, place, text.ptr, (int)text.len, SQLITE_STATIC);
}

int values_bind(struct database *database, sqlite3_stmt *statement, const json_t *params,
                unsigned rights, struct db_failure *failure)
{
    int count = sqlite3_bind_parameter_count(statement);

    if (json_array_size(params) != (size_t)count)
        return db_fail(failure, DB_BAD_SQL, "the statement takes %d parameter%s, not %zu", count,
                       count == 1 ? "" : "s", json_array_size(params));
    for (int i = 0; i < count; i++) {
        int code = bind_value(statement, i + 1, json_array_get(params, (size_t)i), rights, failure);

        if (code != SQLITE_OK)
            return code < 0 ? -1 : db_failed(database, code, failure);
    }
    return 0;
}

static void write_blob(struct buf *out, struct str bytes)
{
    buf_puts(out, "{\"encoding\":\"base64\",\"data\":\"");
    buf_put_base64(out, bytes);
    buf_puts(out, "\"}");
}

static int write_bytes(struct db_call *call, sqlite3_stmt *statement, int column, bool is_text)
{
    struct buf *out = &call->result;
    struct db_failure *failure = &call->failure;
    unsigned rights = is_text ? call->rights : 0;
    const char *name = sqlite3_column_name(statement, column);
    struct str bytes = {.len = (size_t)sqlite3_column_bytes(statement, column)};

    bytes.ptr = bytes.len ? sqlite3_column_blob(statement, column) : "";
    if (!bytes.ptr)
        return db_fail(failure, DB_EXHAUSTED, "the SQL has reached its time or memory limit");
    if (text_length(bytes, rights) > MAX_VALUE_LENGTH)
        return db_fail(failure, DB_TOO_LARGE, "a value of column %s is longer than %d %s", name,
                       MAX_VALUE_LENGTH, text_unit(rights));
    if (!is_text)
        write_blob(out, bytes);
    else if (is_utf8(bytes))
        json_write_string(out, bytes);
    else
        return db_fail(failure, DB_BAD_SQL, "text in column %s is not UTF-8; cast it to BLOB",
                       name);
    return 0;
}

int value_write(struct db_call *call, sqlite3_stmt *statement, int column)
{
    struct buf *out = &call->result;
    int type = sqlite3_column_type(statement, column);

    if (type == SQLITE_TEXT || type == SQLITE_BLOB)
        return write_bytes(call, statement, column, type == SQLITE_TEXT);
    if (type == SQLITE_NULL) {
        buf_puts(out, "null");
        return 0;
    }

    /* An integer that a double rounds is out of range before and after. */
    double number = sqlite3_column_double(statement, column);
    if (!is_portable(number))
        return db_fail(&call->failure, DB_RANGE,
                       "a value of column %s is beyond 2^53 - 1; cast it to TEXT",
                       sqlite3_column_name(statement, column));
    if (type == SQLITE_INTEGER)
        buf_put_int(out, (int64_t)number);
    else
        json_write_number(out, number);
    return 0;
}
