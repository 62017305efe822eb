/*
 * The store records what no copy of it keeps.
 *
 * 1. On PostgreSQL, that is the server's identity.
 * 2. On SQLite, it is the identity of the store's file, and of a mark beside it. A copy over the
 * same files keeps both, so the mark is replaced at each start and stop.
 * 3. A new mark has another name until its record is committed, so no crash looks like a copy.
 */
#include "engine/lineage.h"

#include "base/file.h"
#include "engine/recovery.h"
#include "store/cluster.h"

#include <stdio.h>

#define NEXT_MARK LINEAGE_MARK ".next"

static const char *path_of(const struct store_options *options, const char *name, struct pool *pool)
{
    return pool_printf(pool, "%s/%s", options->folder, name);
}

static const char *identity(const struct store_options *options, const char *mark, struct txn *txn)
{
    struct pool *pool = txn_pool(txn);

    if (options->url)
        return store_server_identity(txn) ?: "";
    return pool_printf(pool, "%s %s", file_identity(path_of(options, STORE_FILE, pool), pool),
                       file_identity(path_of(options, mark, pool), pool));
}

void lineage_settle(const struct store_options *options)
{
    AUTO_POOL pool = {0};

    /* If this fails or is lost, lineage_is_copy() does it again. */
    if (!options->url)
        rename(path_of(options, NEXT_MARK, &pool), path_of(options, LINEAGE_MARK, &pool));
}

bool lineage_is_copy(const struct store_options *options, struct txn *txn)
{
    const char *recorded = store_get_meta(txn, "identity");

    if (!recorded || streq(recorded, identity(options, LINEAGE_MARK, txn)))
        return false;
    if (!streq(recorded, identity(options, NEXT_MARK, txn)))
        return !txn_has_failed(txn);
    lineage_settle(options);
    return false;
}

void lineage_record(const struct store_options *options, struct txn *txn)
{
    struct error error;

    if (txn_has_failed(txn))
        return;
    if (!options->url &&
        file_replace(path_of(options, NEXT_MARK, txn_pool(txn)), STR(""), &error) < 0)
        txn_break(txn, error.message);
    store_put_meta(txn, "identity", identity(options, NEXT_MARK, txn));
}

void lineage_migrate(const struct store_options *options, struct txn *txn)
{
    if (!lineage_is_copy(&(struct store_options){.folder = options->folder}, txn))
        lineage_record(options, txn);
}

static void record_stop(struct txn *txn, void *options)
{
    if (!lineage_is_copy(options, txn))
        lineage_record(options, txn);
}

void lineage_leave(struct engine *engine)
{
    struct store_options *options = &engine->store_options;
    AUTO_POOL pool = {0};

    if (!options->url && store_write(engine->store, &pool, record_stop, options) == STORE_OK)
        lineage_settle(options);
}

static void check_server(struct txn *txn, void *context)
{
    struct engine *engine = context;

    recovery_load(engine, txn);
    if (!lineage_is_copy(&engine->store_options, txn))
        return;
    recover_copy(engine, txn);
    lineage_record(&engine->store_options, txn);
}

void lineage_follow(struct engine *engine)
{
    store_on_connect(engine->store, check_server, engine);
}
