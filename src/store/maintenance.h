/*
 * Looking at a store from another process than its Host, which may be serving: checks, and the
 * archives that backups are. Failures are sticky here too, and store_let_go() reports them.
 */
#pragma once

#include "base/str.h"
#include "store/store.h"

/* Reads the store as it is at one moment, after every acknowledged write. */
struct txn *store_inspect(const struct store_options *options, struct pool *pool,
                          struct error *error);
/* Copies the folder's store into the empty one at `url`, in a transaction that it leaves open. */
struct txn *store_copy_to_server(const struct store_options *options, struct pool *pool,
                                 struct error *error);
/* Ends what a function of this file began. */
int store_let_go(struct txn *txn, struct error *error);

/* Hears that `subject`, such as "Space default", has the `fault`. */
typedef void fault_visitor(const char *subject, const char *fault, void *context);

/* Of pages, rows and indexes, unless they are a server's concern. */
void store_check_storage(struct txn *txn, fault_visitor *visit, void *context);
/* Of the rules that hold between tables. */
void store_check_tables(struct txn *txn, fault_visitor *visit, void *context);

struct resource;
typedef void scan_visitor(int64_t seq, struct resource *resource, void *context);
/* Each Resource that is not deleted. What a visit reads is released as it ends. */
void store_scan_resources(struct txn *txn, scan_visitor *visit, void *context);
/* The UID of each of the Form's Resources whose create has succeeded, and that is not deleted. */
void store_scan_created(struct txn *txn, const char *form, void (*visit)(const char *uid, void *),
                        void *context);

struct blob_record {
    const char *name;
    int64_t size;
    bool needed; /* otherwise it may not have been written yet */
};

/* Each blob that the store has a use for. The record lasts for the visit. */
void store_scan_blobs(struct txn *txn, void (*visit)(const struct blob_record *blob, void *),
                      void *context);

/* An archive is one file that holds a store and named files, under a checksum. */

/* Judged by its first bytes alone. */
bool archive_is_at(const char *path);

/* Fills the empty file at `path` with the store, whose records the result reads. */
struct txn *archive_create(const char *path, const struct store_options *options, struct pool *pool,
                           struct error *error);
void archive_add(struct txn *archive, const char *name, struct str content);
/* For a file of any size. Fails, having added nothing, only if the descriptor cannot be read. */
int archive_add_pieces(struct txn *archive, const char *name, int fd, struct error *error);
/* Last. Fails if the store is too damaged for archive_open() to accept. */
void archive_seal(struct txn *archive);

/* Refuses one that is cut short, damaged, or of a newer version. */
struct txn *archive_open(const char *path, struct pool *pool, struct error *error);
/* A clock_now() time just before the moment that it holds. */
int64_t archive_time(struct txn *archive);
/* Visits its files until `visit` fails, and returns whether one did as 0 or -1. */
int archive_list(struct txn *archive,
                 int (*visit)(const char *name, struct str content, void *context), void *context);
/* The same for those that were added in pieces, each from its first piece to its last. */
int archive_list_pieces(struct txn *archive,
                        int (*visit)(const char *name, bool first, struct str content, void *),
                        void *context);
/* Writes its store, durably, into a folder that has none. */
int archive_extract_store(struct txn *archive, const char *folder, struct error *error);
