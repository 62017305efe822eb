/* What differs between the databases. */
#pragma once

#include "store/records.h"
#include "store/sql.h"

/* The start of each backend's connection. */
struct txn {
    const struct backend *backend;
    struct pool *pool;
    enum store_result result;
    struct error error;
    int64_t access_epoch; /* 0 until this transaction has read it */
    bool has_connected;   /* to a server, since store.c last cleared this */
};

struct backend {
    /* Whether it is a server, which other nodes may use too. */
    bool shared;

    /* Creates or migrates the store. */
    struct txn *(*open_writer)(const struct store_options *options, struct error *error);
    /* If it cannot connect, its first transaction fails. */
    struct txn *(*open_reader)(const struct store_options *options);
    void (*disconnect)(struct txn *txn);

    /* A writer's transaction excludes every other writer's, so jobs see no concurrent change. */
    void (*begin)(struct txn *txn);
    void (*end)(struct txn *txn);
    /* Whether it had to wait for another node's. May be NULL. */
    bool (*waited)(struct txn *txn);
    /* Whether the transaction has changed a row. */
    bool (*changed)(struct txn *txn);
    /* Whether the server has stopped answering. On any thread, and may be NULL. */
    bool (*is_silent)(void);
    /* Between transactions. Returns the clock_steady() time to call it again by. May be NULL. */
    int64_t (*tidy)(struct txn *txn);

    /* These are not called once the transaction has failed. `start` returns a cursor, or NULL. */
    void *(*start)(struct txn *txn, const struct statement *statement);
    void (*send)(struct txn *txn, const struct statement *statement, bool one_row);
    int64_t (*await)(struct txn *txn, const struct statement *statement);
    void (*foresee)(struct txn *txn, const struct statement *statement); /* both may be NULL */
    void (*forget)(struct txn *txn, const struct statement *statement);

    bool (*next)(struct rows *rows);
    int64_t (*integer)(const struct rows *rows);
    struct str (*view)(const struct rows *rows);
    void (*close)(void *cursor);

    /* Pages merge many runs of an index, for which each database has its own quick way. */
    void (*list_resources)(struct txn *txn, const struct resource_filter *filter,
                           resource_visitor *visit, void *context);
    /* ?1 is the viewer, ?2 the Space, ?3 the statuses, ?4 the seq to stay below, ?5 the limit. */
    const char *operation_page;
};

extern const struct backend sqlite_backend, postgres_backend;

/* The first failure is the one that counts. */
void txn_fail(struct txn *txn, enum store_result result, const char *cause);

#define STALE_ROW "a row changed under its writer"
