#include "engine/access.h"

#include "base/clock.h"
#include "base/id.h"

#include <sodium.h>

enum {
    CALLER_SLOTS = 1024,
    TOKEN_RANDOM_BYTES = 32
};

struct callers {
    pthread_mutex_t mutex;
    struct caller *slots[CALLER_SLOTS];
};

struct callers *callers_new(void)
{
    struct callers *callers = xcalloc(1, sizeof *callers);

    pthread_mutex_init(&callers->mutex, NULL);
    return callers;
}

void callers_free(struct callers *callers)
{
    for (size_t i = 0; i < CALLER_SLOTS; i++)
        caller_release(callers->slots[i]);
    free(callers);
}

void caller_release(struct caller *caller)
{
    if (!caller || --caller->references > 0)
        return;
    pool_free(&caller->pool);
    free(caller);
}

/* A token is too random to guess from its hash, so a fast one serves. */
static void hash_token(char hash[TOKEN_HASH_BYTES], struct str token)
{
    crypto_generichash((unsigned char *)hash, TOKEN_HASH_BYTES, (const unsigned char *)token.ptr,
                       token.len, NULL, 0);
}

void token_generate(struct buf *out)
{
    unsigned char random[TOKEN_RANDOM_BYTES];

    randombytes_buf(random, sizeof random);
    buf_puts(out, "tako_");
    buf_put_base64url(out, random, sizeof random);
    sodium_memzero(random, sizeof random);
}

const char *token_add(struct txn *txn, const char *principal, struct str token)
{
    struct token record = {id_new(txn_pool(txn), 't'), clock_now()};
    char hash[TOKEN_HASH_BYTES];

    hash_token(hash, token);
    store_add_token(txn, principal, &record, (struct str){hash, sizeof hash});
    return record.id;
}

static struct caller **slot_of(struct callers *callers, const char *hash)
{
    uint32_t number;

    memcpy(&number, hash, sizeof number);
    return &callers->slots[number % CALLER_SLOTS];
}

/* However old it is. */
static struct caller *recall(struct callers *callers, const char *hash)
{
    pthread_mutex_lock(&callers->mutex);
    struct caller *caller = *slot_of(callers, hash);
    if (caller && memcmp(caller->token_hash, hash, TOKEN_HASH_BYTES) == 0)
        caller->references++;
    else
        caller = NULL;
    pthread_mutex_unlock(&callers->mutex);
    return caller;
}

/* With NULL, forgets the token. */
static void remember(struct callers *callers, const char *hash, struct caller *caller)
{
    struct caller **slot = slot_of(callers, hash);

    pthread_mutex_lock(&callers->mutex);
    if (caller || (*slot && memcmp((*slot)->token_hash, hash, TOKEN_HASH_BYTES) == 0)) {
        caller_release(*slot);
        *slot = caller;
    }
    if (caller)
        caller->references++;
    pthread_mutex_unlock(&callers->mutex);
}

static struct caller *caller_new(const char *hash)
{
    struct caller *caller = xmalloc(sizeof *caller);

    *caller = (struct caller){.references = 1};
    memcpy(caller->token_hash, hash, TOKEN_HASH_BYTES);
    return caller;
}

static struct caller *look_up(struct callers *callers, struct txn *txn, const char *hash,
                              struct problem *problem)
{
    struct caller *caller = caller_new(hash);
    struct pool *pool = txn_pool(txn);

    txn_use_pool(txn, &caller->pool);
    caller->epoch = store_access_epoch(txn);
    const char *name = store_token_holder(txn, (struct str){hash, TOKEN_HASH_BYTES});
    if (!name || !store_get_principal(txn, name, &caller->principal) || txn_has_failed(txn)) {
        refuse(problem, UNAUTHENTICATED, "the token is unknown or was revoked");
        caller_release(TAKE(caller));
    }
    txn_use_pool(txn, pool);
    if (!txn_has_failed(txn))
        remember(callers, hash, caller);
    return caller;
}

struct caller *caller_recall(struct engine *engine, struct str token)
{
    char hash[TOKEN_HASH_BYTES];

    hash_token(hash, token);
    struct caller *caller = recall(engine->callers, hash);
    return caller ? caller : caller_new(hash);
}

int caller_confirm(struct engine *engine, struct txn *txn, struct caller **caller,
                   struct problem *problem)
{
    struct caller *earlier = *caller;

    if (earlier->principal.name && earlier->epoch == store_access_epoch(txn))
        return 0;
    *caller = look_up(engine->callers, txn, earlier->token_hash, problem);
    caller_release(earlier);
    return *caller ? 0 : -1;
}

static int compare_grant(const void *space, const void *grant)
{
    return strcmp(space, ((const struct grant *)grant)->space);
}

unsigned principal_permissions(const struct principal *principal, const char *space)
{
    if (principal->admin)
        return is_v1_space(space) ? 0 : MAY_ALL;
    const struct grant *grant =
        bsearch(space, principal->grants, principal->grant_count, sizeof *grant, compare_grant);
    return grant ? grant->permissions : 0;
}

unsigned caller_permissions(const struct caller *caller, const char *space)
{
    return principal_permissions(&caller->principal, space);
}

const char *permission_name(enum permission permission)
{
    return permission == MAY_READ ? "read" : permission == MAY_WRITE ? "write" : "use";
}

bool token_is_held(struct txn *txn, struct str token)
{
    char hash[TOKEN_HASH_BYTES];

    hash_token(hash, token);
    return store_token_holder(txn, (struct str){hash, sizeof hash}) != NULL;
}
