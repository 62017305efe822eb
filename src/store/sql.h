/* Running SQL, for the store's own files. The backend implements it. */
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

struct rows {
    struct txn *txn;
    void *statement; /* NULL once there are no more */
    int column;
};

#define AUTO_ROWS CLEANUP(rows_close) struct rows

/* `sql` must be a literal: its address finds the prepared statement. Parameters are borrowed. */
#define sql_query(txn, sql, ...)                                                                   \
    sql_start(txn, sql, (struct value[]){__VA_ARGS__}, COUNT(((struct value[]){__VA_ARGS__})))
/* Returns the number of rows changed. */
#define sql_exec(...) rows_finish(sql_query(__VA_ARGS__))
/* The first row's first column, or `otherwise`. */
#define sql_int(otherwise, ...) rows_first_int(sql_query(__VA_ARGS__), otherwise)

struct rows sql_start(struct txn *txn, const char *sql, const struct value *values, size_t count);
bool rows_next(struct rows *rows);
void rows_close(struct rows *rows);
int64_t rows_finish(struct rows rows);
int64_t rows_first_int(struct rows rows, int64_t otherwise);

/* Each reads the row's next column. A view lasts until the next row; the rest go to the pool. */
int64_t row_int(struct rows *rows);
struct str row_view(struct rows *rows);
struct str row_bytes(struct rows *rows);
const char *row_text(struct rows *rows);

/* A record lists its columns once, as LIST(X), and these turn the list into SQL and C. */
#define AS_NAME(column) ", " #column
#define AS_MARK(column) ", ?"
#define AS_SET(column) ", " #column " = ?"
#define AS_VALUE(column) , V(record->column)
#define AS_READ(column)                                                                            \
    record->column = _Generic(record->column, const char *: row_text, struct str: row_bytes,       \
                              default: row_int)(rows);

/* Connections. Each is a `struct txn`, used by one thread at a time. */
struct txn *sql_writer(const char *folder, struct error *error);
/* If it cannot connect, its first transaction has failed. */
struct txn *sql_reader(const char *folder);
void sql_disconnect(struct txn *txn);
void sql_begin(struct txn *txn);
/* Commits what was begun, or rolls back after a failure, and readies the connection for more. */
enum store_result sql_end(struct txn *txn, struct error *error);
bool sql_failed(const struct txn *txn);
/* Whether the transaction has changed a row. */
bool sql_changed(const struct txn *txn);
/* For the writer, between transactions. Returns the clock_steady() time to call it again by. */
int64_t sql_tidy(struct txn *txn);
