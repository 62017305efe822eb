/* What the files of the PostgreSQL backend share. */
#pragma once

#include "base/json.h"
#include "store/backend.h"

#include <libpq-fe.h>
#include <stdatomic.h>

struct postgres {
    struct txn txn;
    const struct store_options *options;
    bool writer, watcher, changed;
    int64_t format;
    int64_t patience_seconds; /* with a server that says nothing */
    PGconn *conn;             /* in pipeline mode; NULL until needed, and again after any failure */
    int64_t retry_at; /* the clock_steady() time before which connecting is not tried again */
    int64_t replan_at;
    json_t *prepared;   /* the name for each statement's address */
    struct buf awaited; /* for each thing sent and not yet answered, a `struct awaited` */
    bool unsettled;     /* one of those must be answered before COMMIT is sent */
    json_t *foreseen;   /* for each statement and its parameters, an index into `answers` */
    struct buf answers; /* pointers to `struct answer` */
};

static inline struct postgres *postgres_of(struct txn *txn)
{
    return CONTAINER(txn, struct postgres, txn);
}

/* connection.c */

/* Set by the watch. While it is, no other connection of the process waits for the server. */
extern atomic_bool postgres_is_silent;
#define NO_ANSWER "the database does not answer"

/* Unless it is connected. False, with the transaction failed, if it cannot. */
bool postgres_connect(struct postgres *pg);
void postgres_hang_up(struct postgres *pg);
/* With the server's reason from `result`, or else with the connection's. */
void postgres_fail(struct postgres *pg, const PGresult *result);

/* pipeline.c */

void *postgres_start(struct txn *txn, const struct statement *statement);
void postgres_send(struct txn *txn, const struct statement *statement, bool one_row);
int64_t postgres_await(struct txn *txn, const struct statement *statement);
void postgres_foresee(struct txn *txn, const struct statement *statement);
void postgres_forget(struct txn *txn, const struct statement *statement);
bool postgres_next(struct rows *rows);
int64_t postgres_integer(const struct rows *rows);
struct str postgres_view(const struct rows *rows);
void postgres_close(void *cursor);

/* Sends what is queued. */
void postgres_flush(struct postgres *pg);
/* The same, and waits for every answer. */
void postgres_settle(struct postgres *pg);
/* Frees what was foreseen. */
void postgres_drop_answers(struct postgres *pg);

/* COPY FROM STDIN, which no pipeline takes. No statement may come between the first and last. */
void postgres_begin_copy(struct postgres *pg, const char *sql);
void postgres_put_copy(struct postgres *pg, struct str data);
void postgres_end_copy(struct postgres *pg);

/* format.c */

/* 0 if there is no store. Breaks the transaction if format_check() refuses it. */
int64_t postgres_stored_format(struct txn *txn);
/* Creates or migrates the tables, or refuses a format that this version doesn't know. */
int postgres_migrate(struct postgres *pg, struct error *error);

/* lists.c */

void postgres_list_resources(struct txn *txn, const struct resource_filter *filter,
                             resource_visitor *visit, void *context);
extern const char postgres_operation_page[];
