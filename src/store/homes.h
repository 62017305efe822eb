/* The data folders of the nodes that share a store, and which has whose files. */
#pragma once

#include "base/buf.h"
#include "store/store.h"

struct home {
    const char *id;
    const char *label;   /* its machine and path, for people */
    const char *inode;   /* which a copy of the folder does not share */
    const char *address; /* HOST:PORT, at which `node` answers the others */
    int64_t generation;  /* a folder with a lower one lacks some of this home's changes */
    int64_t node;        /* the last to serve from it; 0 after a clean stop */
    int64_t has_blobs, given_up;
    int64_t is_live; /* `node` has a lease; read only */
};

struct homes {
    struct home *at;
    size_t count;
};

struct homes store_list_homes(struct txn *txn);
bool store_get_home(struct txn *txn, const char *id, struct home *record);
bool store_get_home_of_blobs(struct txn *txn, struct home *record);
bool store_get_home_of(struct txn *txn, const char *uid, struct home *record);
void store_put_home(struct txn *txn, const struct home *record);
/* For one that has no live Resource. */
void store_delete_home(struct txn *txn, const char *id);

/* For a Resource that has a row. It is forgotten with that row. */
void store_place(struct txn *txn, const char *uid, const char *home);
/* Places each live Resource of the Form. */
void store_place_form(struct txn *txn, const char *url, const char *home);
int64_t store_count_placed(struct txn *txn, const char *home);
/* Each live Resource of the home. The UID lasts for the visit. */
void store_scan_placed(struct txn *txn, const char *home, void (*visit)(const char *uid, void *),
                       void *context);
/* How many live Resources have a home that is not live. */
int64_t store_count_stranded(struct txn *txn);

/* Whether it names any blob. */
bool store_uses_blobs(struct txn *txn);

/* A connection for reads outside a transaction. Until store_let_go(), no node removes a blob. */
struct txn *store_pin_blobs(const struct store_options *options, struct pool *pool);
/* Also for a store that is not shared, where it is false. */
bool store_blobs_are_pinned(struct txn *txn);

/* Appends the IP address from which this node reaches the database, if it does so by TCP. */
void store_own_address(struct txn *txn, struct buf *out);
