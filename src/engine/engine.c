/* Opening and closing, and what a first start creates. */
#include "engine/engine.h"

#include "base/file.h"
#include "base/id.h"
#include "base/log.h"
#include "engine/access.h"
#include "engine/cluster.h"
#include "engine/forms.h"
#include "engine/janitor.h"
#include "engine/lane.h"
#include "engine/lineage.h"
#include "engine/recovery.h"

#include <unistd.h>

struct opening {
    struct engine *engine;
    enum engine_mode mode;
    bool first;
    struct buf admin_token;
    struct error *error;
    int result;
};

static void write_start(struct opening *opening, struct txn *txn)
{
    struct engine *engine = opening->engine;

    /* A killed Host may have left a commit unsynced. It must be synced before anyone sees it. */
    store_touch(txn);
    store_put_meta(txn, "host", engine->host_id);
    store_put_meta(txn, "seal key", engine->seal_key.id);
    store_put_meta(txn, "compare key", engine->compare_key.id);
    if (opening->first)
        store_put_space(txn, "default");
    if (opening->admin_token.len) {
        store_put_principal(txn, &(struct principal){.name = "admin", .admin = true});
        token_add(txn, "admin", buf_str(&opening->admin_token));
    }
    recovery_load(engine, txn);
    if (opening->mode == ENGINE_RESTORE)
        recover_restored(engine, txn, engine->host_id);
    else if (lineage_is_copy(&engine->store_options, txn))
        recover_copy(engine, txn);
    else
        recover_operations(engine, txn, opening->mode);
    lineage_record(&engine->store_options, txn);
}

static int open_keys(struct opening *opening, struct txn *txn)
{
    struct engine *engine = opening->engine;
    AUTO_FREE char *keys = xasprintf("%s/keys", engine->store_options.folder);
    const char *seal_id = store_get_meta(txn, "seal key");
    const char *compare_id = store_get_meta(txn, "compare key");
    bool replace = opening->mode == ENGINE_REPLACE_KEYS;

    if (txn_has_failed(txn) ||
        key_open(&engine->seal_key, keys, "seal", seal_id, replace, opening->error) < 0)
        return -1;
    return key_open(&engine->compare_key, keys, "compare", compare_id, replace, opening->error);
}

/* Before the commit, so that no crash leaves a store whose only token nobody has. */
static int write_admin_token(struct buf *token, const char *folder, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/admin.token", folder);
    AUTO_BUF line = {.secret = true};

    token_generate(token);
    buf_printf(&line, "%s\n", token->ptr);
    return file_replace(path, buf_str(&line), error);
}

static int prepare_start(struct opening *opening, struct txn *txn)
{
    struct engine *engine = opening->engine;
    const char *folder = engine->store_options.folder, *host_id = store_get_meta(txn, "host");

    opening->first = !host_id;
    if (opening->first && engine->store_options.if_missing)
        return error_set(opening->error, "%s", engine->store_options.if_missing);
    if (opening->mode == ENGINE_REPLACE_KEYS && cluster_has_others(engine, txn))
        return error_set(
            opening->error,
            "other nodes are serving with the present keys; copy keys/ from one of them");
    /* A backup brings its blobs along, so it shares none in S3 with the old Host. */
    engine->host_id = opening->first || opening->mode == ENGINE_RESTORE
                          ? id_new(&engine->pool, 'h')
                          : pool_text(&engine->pool, host_id);
    if (open_keys(opening, txn) < 0)
        return -1;
    if (opening->first || opening->mode == ENGINE_NEW_ADMIN_TOKEN)
        return write_admin_token(&opening->admin_token, folder, opening->error);
    return 0;
}

/* In one transaction, so that of nodes that start together only one is the first. */
static void start(struct txn *txn, void *context)
{
    struct opening *opening = context;

    opening->result = prepare_start(opening, txn);
    if (opening->result == 0)
        write_start(opening, txn);
}

/* Why this may not be a Host's first start, or NULL. `used_path` marks a folder that had one. */
static const char *forbid_first(struct engine *engine, enum engine_mode mode, const char *used_path)
{
    const struct store_options *store = &engine->store_options;
    AUTO_FREE char *why = NULL;

    if (access(used_path, F_OK) == 0)
        why = xasprintf("a Host has run in %s, but its store is now missing or empty. %s; or, to "
                        "begin again with nothing, remove %s",
                        store->folder,
                        store->url ? "Check the URL in --store, or restore it" : "Restore it",
                        used_path);
    else if (mode != ENGINE_SERVE)
        why = xasprintf("no Host has run in %s yet%s", store->folder,
                        store->url ? ", nor on this database; check the URL in --store" : "");
    return pool_text(&engine->pool, why);
}

static int open_all(struct engine *engine, enum engine_mode mode, struct error *error)
{
    AUTO_FREE char *used_path = xasprintf("%s/used", engine->store_options.folder);
    struct opening opening = {engine, mode, .admin_token.secret = true, .error = error};
    AUTO_POOL pool = {0};

    engine->store_options.if_missing = forbid_first(engine, mode, used_path);
    engine->store = store_open(&engine->store_options, error);
    if (!engine->store)
        return -1;
    if (store_write(engine->store, &pool, start, &opening) != STORE_OK)
        opening.result =
            error_set(error, "cannot write to the store of %s", engine->store_options.folder);
    buf_free(&opening.admin_token);
    if (opening.result < 0 ||
        (access(used_path, F_OK) < 0 && file_replace(used_path, STR(""), error) < 0))
        return -1;
    lineage_settle(&engine->store_options);
    if (opening.first)
        log_info("created a new Host", "folder", engine->store_options.folder);
    if (mode != ENGINE_SERVE)
        return 0;
    lineage_follow(engine);
    if (store_is_shared(engine->store) && !(engine->cluster = cluster_join(engine, error)))
        return -1;
    engine->janitor = janitor_start(engine);
    return 0;
}

struct engine *engine_open(const char *folder, const struct settings *settings,
                           enum engine_mode mode, struct error *error)
{
    struct engine *engine = xmalloc(sizeof *engine);

    *engine = (struct engine){
        .settings = settings,
        .store_options = store_options_of(folder, settings),
        .callers = callers_new(),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    engine->node = id_seq(id_new(&engine->pool, 'n'));
    if (open_all(engine, mode, error) < 0)
        engine_close(TAKE(engine));
    return engine;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    cluster_stop_listening(engine->cluster);
    lanes_close(engine);
    cluster_leave(engine->cluster);
    if (engine->janitor) /* it has served */
        lineage_leave(engine);
    janitor_stop(engine->janitor);
    store_close(engine->store);
    forms_free(engine);
    callers_free(engine->callers);
    pool_free(&engine->pool);
    free_wiped(engine);
}
