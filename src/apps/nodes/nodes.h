/*
 * Applications on several nodes. With a store that is not shared, this node is the only one.
 *
 * 1. A home is a data folder. One node at a time serves from it, and only while it has a lease.
 * 2. A Resource that keeps files belongs to the home whose node first called it, and never moves.
 * 3. Before another node can take this one for lost, this one has stopped all its code. It runs
 *    none again until it has checked that its home is still its own, and read the catalog anew.
 *
 * For fibers, unless it says otherwise.
 */
#pragma once

#include "apps/binding.h"
#include "apps/nodes/channels.h"

/* lease.c */

void lease_start(void);
void lease_stop(void);
void lease_hear(int64_t form);

#define NO_LEASE "this node has lost its lease, and runs no code until it has renewed it"

bool node_has_lease(void);
/* Waits only if the lease has been renewed, and the node is about to go on. */
void node_await_lease(void);

/* homes.c */

/* False if the store is away. */
bool homes_read(struct homes *out, struct pool *pool);
/* Answers the call, by way of its Resource's home, unless that is this node's. */
bool call_at_home(struct binding_call *call, const struct binding_kind *kind);
/* A peer_locator, for other threads. */
int locate_blobs(struct peer *out, bool to_write, void *unused, struct error *error);
bool node_has_blobs(void);
/* For any thread: what is known of other nodes may be out of date. */
void homes_doubt(void);
void homes_forget(void);

/* Since the start. For any thread. */
extern _Atomic uint64_t calls_forwarded, calls_unreachable;

/* questions.c */

struct question {
    const char *name;
    json_t *(*answer)(const json_t *arguments); /* NULL for none */
};

/*
 * Each asks every live node at once, this one too, a question that is in the table of questions.c.
 * Each takes over `arguments`.
 */

typedef int json_order(const json_t *a, const json_t *b);

/* Whether every one of them answered `true`. */
bool nodes_confirm(const struct question *question, json_t *arguments);
/* {"items"}: the elements of their arrays, in order. "silentNodes" counts any that gave none. */
json_t *nodes_gather(const struct question *question, json_t *arguments, json_order *order);

/* server.c */

/* Before apps_start(): takes over the socket on which the other nodes reach this one. */
void peers_use_socket(int listener);
void peers_start(void);
/* From another thread: lets their requests finish, and takes no more. */
void peers_drain(void);
void peers_stop(void);

/* Each answers a request of another node; `rest` is what follows the verb in its target. */

void serve_question(struct visit *visit, const char *rest);
/* files.c */
void serve_put_blob(struct visit *visit, const char *rest);
void serve_get_blob(struct visit *visit, const char *rest);
void serve_remove_blob(struct visit *visit, const char *rest);
void serve_list_databases(struct visit *visit, const char *rest);
void serve_copy_database(struct visit *visit, const char *rest);
void serve_check_database(struct visit *visit, const char *rest);
