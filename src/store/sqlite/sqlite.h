/* What the files of the SQLite backend share. */
#pragma once

#include "store/sql.h"

#include <sqlite3.h>

enum {
    STATEMENT_SLOTS = 251
};

struct txn {
    sqlite3 *db;
    bool writer, checkpointing;
    struct pool *pool;
    enum store_result result;
    struct error error;
    int64_t changes_before;
    int log_pages;           /* in the write-ahead log */
    int checkpoint_page;     /* the next checkpoint is at this many pages, */
    int64_t checkpoint_time; /* or at this clock_steady() time */
    struct prepared {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[STATEMENT_SLOTS];
};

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
