/* Who is calling, and what they may do. */
#pragma once

#include "engine/engine.h"
#include "engine/problem.h"

enum {
    TOKEN_HASH_BYTES = 32
};

/* A token's principal, as it stood at one moment. Shared, and never changed. */
struct caller {
    struct principal principal;
    char token_hash[TOKEN_HASH_BYTES];
    int64_t epoch; /* that moment's store_access_epoch() */
    atomic_int references;
    struct pool pool;
};

/*
 * Without the store, so nothing may rest on the caller until it is confirmed. For a token that was
 * not seen lately, its principal has no name yet.
 */
struct caller *caller_recall(struct engine *engine, struct str token);
/* Replaces a caller that is older than the last change of access; with NULL if it is revoked. */
int caller_confirm(struct engine *engine, struct txn *txn, struct caller **caller,
                   struct problem *problem);
void caller_release(struct caller *caller);

/* The permissions that it holds in the Space; 0 if it has no grant there, as in any of v1. */
unsigned principal_permissions(const struct principal *principal, const char *space);
unsigned caller_permissions(const struct caller *caller, const char *space);
const char *permission_name(enum permission permission);

/* Recent callers, so that most requests need no lookup. */
struct callers *callers_new(void);
void callers_free(struct callers *callers);

void token_generate(struct buf *out);
/* Stores only its hash. Returns its id. */
const char *token_add(struct txn *txn, const char *principal, struct str token);
bool token_is_held(struct txn *txn, struct str token);
