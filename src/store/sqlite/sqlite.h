/* What the files of the SQLite backend share. */
#pragma once

#include "store/backend.h"

#include <sqlite3.h>

struct shortlist {
    sqlite3_vtab table;
    int64_t *seqs, count, wanted;
};

struct sqlite {
    struct txn txn;
    sqlite3 *db;
    bool writer, checkpointing;
    int64_t changes_before;
    struct checkpoints *checkpoints; /* the writer's */
    struct shortlist shortlist;
    struct prepared {
        const char *sql;
        sqlite3_stmt *statement;
    } * prepared; /* a hash table */
    size_t slots, used_slots;
};

static inline struct sqlite *sqlite_of(struct txn *txn)
{
    return CONTAINER(txn, struct sqlite, txn);
}

/* SQLite would read a name that starts with "file:" as a URI. The caller frees the result. */
char *sqlite_plain_path(const char *path);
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
extern const char sqlite_operation_page[];

/* Fails the transaction unless `code` is a success, and returns whether it is. */
bool sqlite_check(struct txn *txn, int code);
/* Runs statements that have no parameters and are not worth keeping. */
void sqlite_script(struct txn *txn, const char *sql);

void shortlist_register(struct sqlite *sqlite);
/* Empties it. It keeps up to `wanted`, at least 1, in `seqs`, which it borrows. */
void shortlist_begin(struct txn *txn, int64_t *seqs, int64_t wanted);

extern const sqlite3_pcache_methods2 sqlite_page_cache;

/* Takes over `copier`, a second connection. The rest run on the writer's thread. */
struct checkpoints *checkpoints_start(struct txn *writer, struct txn *copier);
/* Between transactions. Returns the clock_steady() time to call it again by. */
int64_t checkpoints_advance(struct checkpoints *all);
void checkpoints_stop(struct checkpoints *all);

#define GATHERING_VFS "tako-gathering"
/* Only for a connection whose every commit syncs. */
void sqlite_register_gathering(void);

/* Refuses what is no whole store of a format that this version knows. Changes nothing. */
int sqlite_check_format(struct txn *txn, struct error *error);
/* The part of that which holds for a backup too. */
int sqlite_check_tables(struct txn *txn, struct error *error);
/* Brings the store to the present format. */
int sqlite_migrate(struct txn *txn, struct error *error);
