/*
 * Built-in functions that are replaced. Three would tell a call about those before it. The rest
 * take the product of their arguments' lengths in SQLite, in one step that no time limit can
 * interrupt.
 */
#include "targets/sql/internal.h"

enum side {
    LEFT = 1,
    RIGHT = 2
};

static int64_t rows_changed(const struct database *database)
{
    return sqlite3_total_changes64(database->handle) - database->guard.changes_before;
}

/* Unless the call has written, the question is about an earlier one, and 0 would mislead. */
static void answer_if(bool is_known, sqlite3_context *context, int64_t value)
{
    if (is_known)
        sqlite3_result_int64(context, value);
    else
        sqlite3_result_error(context,
                             "last_insert_rowid(), changes() and total_changes() know nothing of "
                             "earlier calls; use RETURNING, or one transaction with the write",
                             -1);
}

static void last_insert_rowid(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct database *database = sqlite3_user_data(context);
    int64_t rowid = sqlite3_last_insert_rowid(database->handle);

    (void)count, (void)values;
    answer_if(rowid || rows_changed(database) || database->guard.has_ended_write, context, rowid);
}

/* A write that is under way counts, since its triggers may ask about their own statements. */
static void changes(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct database *database = sqlite3_user_data(context);

    (void)count, (void)values;
    answer_if(database->guard.has_written, context,
              rows_changed(database) ? sqlite3_changes64(database->handle) : 0);
}

static void total_changes(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct database *database = sqlite3_user_data(context);

    (void)count, (void)values;
    answer_if(database->guard.has_written, context, rows_changed(database));
}

/* False for NULL, which is then the result, and if memory has run out. */
static bool read_text(struct str *out, sqlite3_context *context, sqlite3_value *value)
{
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return false;
    out->ptr = (const char *)sqlite3_value_text(value);
    out->len = (size_t)sqlite3_value_bytes(value);
    if (!out->ptr)
        sqlite3_result_error_nomem(context);
    return out->ptr != NULL;
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static void instr(sqlite3_context *context, int count, sqlite3_value **values)
{
    bool in_bytes = sqlite3_value_type(values[0]) == SQLITE_BLOB &&
                    sqlite3_value_type(values[1]) == SQLITE_BLOB;
    /* Reading a blob as text would change its type for the rest of the statement. */
    sqlite3_value *copies[] = {sqlite3_value_dup(values[0]), sqlite3_value_dup(values[1])};
    struct str text, part;

    (void)count;
    if (!copies[0] || !copies[1]) {
        sqlite3_result_error_nomem(context);
    } else if (read_text(&text, context, copies[0]) && read_text(&part, context, copies[1])) {
        /* SQLite looks only where a character starts, or the text does. */
        if (!in_bytes && is_continuation(part.ptr[0]) && text.len > part.len)
            text.len = part.len;

        const char *found = memmem(text.ptr, text.len, part.ptr, part.len);
        int place = found != NULL;

        for (const char *at = text.ptr; found && at < found; at++)
            place += in_bytes || !is_continuation(at[1]);
        sqlite3_result_int(context, place);
    }
    sqlite3_value_free(copies[0]);
    sqlite3_value_free(copies[1]);
}

static void replace(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct str text, old, new;

    (void)count;
    if (!read_text(&text, context, values[0]) || !read_text(&old, context, values[1]))
        return;
    if (!old.ptr[0]) {
        sqlite3_result_value(context, values[0]);
        return;
    }
    if (!read_text(&new, context, values[2]))
        return;

    sqlite3_str *out = sqlite3_str_new(sqlite3_context_db_handle(context));
    const char *at = text.ptr, *end = text.ptr + text.len, *found;
    while (!sqlite3_str_errcode(out) &&
           (found = memmem(at, (size_t)(end - at), old.ptr, old.len))) {
        sqlite3_str_append(out, at, (int)(found - at));
        sqlite3_str_append(out, new.ptr, (int)new.len);
        at = found + old.len;
    }
    sqlite3_str_append(out, at, (int)(end - at));
    if (sqlite3_str_errcode(out))
        sqlite3_result_error_code(context, sqlite3_str_errcode(out));
    else
        sqlite3_result_text(context, sqlite3_str_length(out) ? sqlite3_str_value(out) : "",
                            sqlite3_str_length(out), SQLITE_TRANSIENT);
    sqlite3_free(sqlite3_str_finish(out));
}

/* The length of the character of `set` that is at that side of the text, or 0. */
static size_t member_at(struct str text, const char *set, enum side side)
{
    for (size_t len; *set; set += len) {
        for (len = 1; (set[0] & 0xc0) == 0xc0 && is_continuation(set[len]);)
            len++;
        if (len <= text.len &&
            memcmp(text.ptr + (side == LEFT ? 0 : text.len - len), set, len) == 0)
            return len;
    }
    return 0;
}

static void trim_sides(sqlite3_context *context, sqlite3_value **values, unsigned sides)
{
    const struct database *database = sqlite3_user_data(context);
    struct db_failure failure;
    struct str text, set;

    if (!read_text(&text, context, values[0]) || !read_text(&set, context, values[1]))
        return;
    for (enum side side = LEFT; side <= RIGHT; side++) {
        for (size_t len; sides & side && (len = member_at(text, set.ptr, side)) > 0;) {
            text = (struct str){text.ptr + (side == LEFT ? len : 0), text.len - len};
            if (guard_check(database, &failure) < 0) {
                sqlite3_result_error_code(context, SQLITE_INTERRUPT);
                return;
            }
        }
    }
    sqlite3_result_text(context, text.ptr, (int)text.len, SQLITE_TRANSIENT);
}

static void ltrim(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    trim_sides(context, values, LEFT);
}

static void rtrim(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    trim_sides(context, values, RIGHT);
}

static void trim(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    trim_sides(context, values, LEFT | RIGHT);
}

int functions_install(struct database *database)
{
    static const struct {
        const char *name;
        int count;
        void (*run)(sqlite3_context *, int, sqlite3_value **);
    } functions[] = {
        {"changes", 0, changes}, {"total_changes", 0, total_changes},
        {"instr", 2, instr},     {"replace", 3, replace},
        {"ltrim", 2, ltrim},     {"rtrim", 2, rtrim},
        {"trim", 2, trim},       {"last_insert_rowid", 0, last_insert_rowid},
    };
    int code = SQLITE_OK;

    for (size_t i = 0; i < COUNT(functions) && code == SQLITE_OK; i++) {
        int flags =
            SQLITE_UTF8 | SQLITE_INNOCUOUS | (functions[i].count ? SQLITE_DETERMINISTIC : 0);

        code = sqlite3_create_function(database->handle, functions[i].name, functions[i].count,
                                       flags, database, functions[i].run, NULL, NULL);
    }
    return code;
}
