/* What the nodes that share a store need of it. Only store_announce() works on any other. */
#pragma once

#include "store/records.h"

struct node {
    int64_t id;        /* new at each start */
    const char *place; /* its machine and folder */
};

/* Renews its lease, by the database's clock. Returns whether the last one still held. */
bool store_renew_lease(struct txn *txn, const struct node *node, int64_t seconds);
bool store_has_live_node_besides(struct txn *txn, const char *place);
/* Each returns whether it removed a node. */
bool store_remove_expired_nodes(struct txn *txn);
bool store_remove_nodes_at(struct txn *txn, const char *place);
/* An Operation whose call was being made by a node that has been removed. */
bool store_next_orphan(struct txn *txn, struct operation *record);

/* Text that differs in a restored dump, after a recovery to a point, and on a promoted standby. */
const char *store_server_identity(struct txn *txn);

/* On commit, tells every node that the Form has work; 0 is any Form. */
void store_announce(struct txn *txn, int64_t form);

/*
 * Calls `hear` for each announcement, and with 0 when some may have been missed. It also
 * disconnects a writer that has fallen silent while all the others wait for it.
 */
struct watch *watch_start(const struct store_options *options,
                          void (*hear)(int64_t form, void *context), void *context);
void watch_stop(struct watch *watch);

/* RenderedGreeting's snapshots. */
struct str store_get_snapshot(struct txn *txn, const char *uid, int64_t generation);
void store_put_snapshot(struct txn *txn, const char *uid, int64_t generation, struct str content);
void store_delete_snapshots(struct txn *txn, const char *uid, int64_t first, int64_t last);
