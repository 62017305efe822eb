/* Opening and closing, and what a first start creates. */
#include "engine/engine.h"

#include "base/file.h"
#include "base/id.h"
#include "engine/access.h"
#include "engine/forms.h"
#include "engine/janitor.h"
#include "engine/lane.h"
#include "engine/recovery.h"

struct opening {
    struct engine *engine;
    enum engine_mode mode;
    const char *seal_id, *compare_id;
    bool first;
    struct buf admin_token;
};

static void read_identity(struct txn *txn, void *context)
{
    struct opening *opening = context;
    const char *host_id = store_get_meta(txn, "host");

    opening->first = !host_id;
    /* A restored store has forgotten later replay keys, so to a client's journal it is another. */
    if (opening->mode == ENGINE_RESTORE)
        host_id = NULL;
    opening->engine->host_id = host_id ? host_id : id_new(txn_pool(txn), 'h');
    opening->seal_id = store_get_meta(txn, "seal key");
    opening->compare_id = store_get_meta(txn, "compare key");
    forms_load(opening->engine, txn);
}

static void write_start(struct txn *txn, void *context)
{
    struct opening *opening = context;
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
    recover_operations(engine, txn, opening->mode);
}

static int open_keys(struct opening *opening, const char *folder, struct error *error)
{
    AUTO_FREE char *keys = xasprintf("%s/keys", folder);
    struct engine *engine = opening->engine;
    bool replace = opening->mode == ENGINE_REPLACE_KEYS;

    if (key_open(&engine->seal_key, keys, "seal", opening->seal_id, replace, error) < 0)
        return -1;
    return key_open(&engine->compare_key, keys, "compare", opening->compare_id, replace, error);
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

static int start(struct opening *opening, const char *folder, struct error *error)
{
    struct engine *engine = opening->engine;
    AUTO_POOL scratch = {0};

    if (store_write(engine->store, &engine->pool, read_identity, opening) != STORE_OK)
        return error_set(error, "cannot read the store in %s", folder);
    if (opening->first && opening->mode != ENGINE_SERVE)
        return error_set(error, "no Host has run in %s yet", folder);
    if (open_keys(opening, folder, error) < 0)
        return -1;
    if ((opening->first || opening->mode == ENGINE_NEW_ADMIN_TOKEN) &&
        write_admin_token(&opening->admin_token, folder, error) < 0)
        return -1;
    if (store_write(engine->store, &scratch, write_start, opening) != STORE_OK)
        return error_set(error, "cannot write to the store in %s", folder);
    return 0;
}

struct engine *engine_open(const char *folder, const struct settings *settings,
                           enum engine_mode mode, struct error *error)
{
    struct store *store = store_open(folder, error);

    if (!store)
        return NULL;
    struct engine *engine = xmalloc(sizeof *engine);
    *engine = (struct engine){
        .settings = settings,
        .store = store,
        .callers = callers_new(),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };

    struct opening opening = {.engine = engine, .mode = mode, .admin_token.secret = true};
    int result = start(&opening, folder, error);
    buf_free(&opening.admin_token);
    if (result < 0) {
        engine_close(engine);
        return NULL;
    }
    if (mode == ENGINE_SERVE)
        engine->janitor = janitor_start(engine);
    return engine;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    lanes_close(engine);
    janitor_stop(engine->janitor);
    store_close(engine->store);
    forms_free(engine);
    callers_free(engine->callers);
    pool_free(&engine->pool);
    free_wiped(engine);
}
