/* What the files of the SQLite backend share. */
#pragma once

#include "store/backend.h"

#include <sqlite3.h>

enum {
    STATEMENT_SLOTS = 251
};

struct sqlite {
    struct txn txn;
    sqlite3 *db;
    bool writer, checkpointing;
    int64_t changes_before;
    int log_pages;           /* in the write-ahead log */
    int checkpoint_page;     /* the next checkpoint is at this many pages, */
    int64_t checkpoint_time; /* or at this clock_steady() time */
    struct prepared {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[STATEMENT_SLOTS];
};

static inline struct sqlite *sqlite_of(struct txn *txn)
{
    return CONTAINER(txn, struct sqlite, txn);
}

/* If it cannot be opened, its first transaction has failed. */
struct txn *sqlite_connect(const char *path, int flags, const char *vfs);

void *sqlite_start(struct txn *txn, const struct statement *statement);
void sqlite_send(struct txn *txn, const struct statement *statement, bool one_row);
int64_t sqlite_await(struct txn *txn, const struct statement *statement);
bool sqlite_next(struct rows *rows);
int64_t sqlite_integer(const struct rows *rows);
struct str sqlite_view(const struct rows *rows);
void sqlite_close(void *cursor);

void sqlite_list_resources(struct txn *txn, const struct resource_filter *filter,
                           resource_visitor *visit, void *context);
extern const char sqlite_operation_page[], sqlite_operation_page_in_space[];

/* Fails the transaction unless `code` is a success, and returns whether it is. */
bool sqlite_check(struct txn *txn, int code);
/* Runs statements that have no parameters and are not worth keeping. */
void sqlite_script(struct txn *txn, const char *sql);

#define GATHERING_VFS "tako-gathering"
/* Only for a connection whose every commit syncs. */
void sqlite_register_gathering(void);

/* Refuses a format that this version doesn't know. Changes nothing. */
int sqlite_check_format(struct txn *txn, struct error *error);
/* Brings the store to the present format. */
int sqlite_migrate(struct txn *txn, struct error *error);
