/* Running SQL, for the store's own files. The same text serves SQLite and PostgreSQL. */
#pragma once

#include "base/str.h"
#include "store/store.h"

struct value {
    enum {
        VALUE_INT,
        VALUE_TEXT,
        VALUE_BYTES
    } type;
    int64_t integer;
    struct str bytes; /* a NULL `ptr` is SQL's NULL */
};

static inline struct value value_int(int64_t integer)
{
    return (struct value){.type = VALUE_INT, .integer = integer};
}

static inline struct value value_text(const char *text)
{
    return (struct value){.type = VALUE_TEXT, .bytes = str_of(text)};
}

static inline struct value value_bytes(struct str bytes)
{
    return (struct value){.type = VALUE_BYTES, .bytes = bytes};
}

/* A parameter, typed by its C type. */
#define V(x)                                                                                       \
    _Generic((x), const char * : value_text, struct str : value_bytes, default : value_int)(x)

/* The address of `sql` finds its prepared form, so it must last. Parameters are `?` or `?N`. */
struct statement {
    const char *sql;
    const struct value *values; /* borrowed while its rows are open */
    size_t count;
};

#define STATEMENT(sql, ...)                                                                        \
    (&(struct statement){sql, (struct value[]){__VA_ARGS__},                                       \
                         COUNT(((struct value[]){__VA_ARGS__}))})

struct rows {
    struct txn *txn;
    void *cursor; /* NULL once there are no more */
    int row, column;
};

#define AUTO_ROWS CLEANUP(rows_close) struct rows

#define sql_query(txn, ...) sql_start(txn, STATEMENT(__VA_ARGS__))
/* The first row's first column, or `otherwise`. */
#define sql_int(otherwise, ...) rows_first_int(sql_query(__VA_ARGS__), otherwise)
/* The same as bytes, in the pool; none if there is no row. */
#define sql_bytes(...) rows_first_bytes(sql_query(__VA_ARGS__))
/* A change that is not waited for, so that a remote database gets many in one trip. */
#define sql_exec(txn, ...) sql_send(txn, STATEMENT(__VA_ARGS__), false)
/* The same, but the transaction fails unless it finds exactly one row. */
#define sql_exec_one(txn, ...) sql_send(txn, STATEMENT(__VA_ARGS__), true)
/* A change that is waited for. Returns the number of rows changed. */
#define sql_count(txn, ...) sql_await(txn, STATEMENT(__VA_ARGS__))

struct rows sql_start(struct txn *txn, const struct statement *statement);
void sql_send(struct txn *txn, const struct statement *statement, bool one_row);
int64_t sql_await(struct txn *txn, const struct statement *statement);

/*
 * Asks a remote database ahead for what a later sql_start() of the same statement will want.
 * Whatever could change that answer must forget it first; NULL forgets them all.
 */
void sql_foresee(struct txn *txn, const struct statement *statement);
void sql_forget(struct txn *txn, const struct statement *statement);

bool rows_next(struct rows *rows);
void rows_close(struct rows *rows);
int64_t rows_first_int(struct rows rows, int64_t otherwise);
struct str rows_first_bytes(struct rows rows);

/* Each reads the row's next column. A view lasts until the next row; the rest go to the pool. */
int64_t row_int(struct rows *rows);
struct str row_view(struct rows *rows);
struct str row_bytes(struct rows *rows);
const char *row_text(struct rows *rows);
/* The first column of each row. It lasts for the visit, so the pool does not grow. */
void rows_visit_texts(struct rows *rows, void (*visit)(const char *text, void *), void *context);

/* A record lists its columns once, as LIST(X), and these turn the list into SQL and C. */
#define AS_NAME(column) ", " #column
#define AS_MARK(column) ", ?"
#define AS_SET(column) ", " #column " = ?"
#define AS_EXCLUDED(column) ", " #column " = excluded." #column
#define AS_VALUE(column) , V(record->column)
#define AS_READ(column)                                                                            \
    record->column = _Generic(record->column, const char * : row_text, struct str : row_bytes, default : row_int)(rows);

/* A connection is a `struct txn`, used by one thread at a time. */
void sql_begin(struct txn *txn);
/* Commits what was begun, or rolls back after a failure, and readies the connection for more. */
enum store_result sql_end(struct txn *txn, struct error *error);
void sql_disconnect(struct txn *txn);
