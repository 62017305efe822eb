/* `takod migrate`. */
#include "base/file.h"
#include "engine/check.h"
#include "engine/lineage.h"
#include "store/cluster.h"
#include "takod/folder.h"
#include "takod/maintenance.h"

#include <stdio.h>
#include <unistd.h>

enum {
    MAX_SNAPSHOT_BYTES = 1 << 20
};

/* A file of greetings/ is UID.GENERATION, unless it is a draft. */
static int copy_snapshot(struct txn *txn, const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_FREE char *uid = xstrndup(name, strcspn(name, "."));
    AUTO_BUF content = {0};
    int64_t generation;

    if (!name[strlen(uid)] || !str_to_uint(str_of(name + strlen(uid) + 1), INT64_MAX, &generation))
        return 0;
    if (file_read(&content, path, MAX_SNAPSHOT_BYTES, error) < 0)
        return -1;
    store_put_snapshot(txn, uid, generation, buf_str(&content));
    return 0;
}

static int copy_snapshots(struct txn *txn, const char *data, struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/greetings", data);
    json_auto_t *names = folder_list(folder, error);

    for (size_t i = 0; i < json_array_size(names); i++)
        if (copy_snapshot(txn, folder, json_string_value(json_array_get(names, i)), error) < 0)
            return -1;
    return names ? 0 : -1;
}

/* All in one transaction, so that a failure leaves the database empty. */
static int copy_store(const struct config *config, struct error *error)
{
    struct store_options options = store_options_of(config->data_folder, &config->settings);
    AUTO_POOL pool = {0};
    struct txn *txn = store_copy_to_server(&options, &pool, error);

    if (!txn)
        return -1;
    if (check_keys(txn, options.folder, error) < 0 ||
        copy_snapshots(txn, options.folder, error) < 0 ||
        (!txn_has_failed(txn) && homes_found(txn, options.folder, error) < 0))
        txn_break(txn, error->message);
    lineage_migrate(&options, txn);
    return store_let_go(txn, error) < 0 ? error_prefix(error, "cannot migrate") : 0;
}

int migrate_run(const struct config *config, struct error *error)
{
    const char *data = config->data_folder;
    AUTO_FREE char *store = xasprintf("%s/" STORE_FILE, data);
    AUTO_FREE char *aside = xasprintf("%s.migrated", store);
    AUTO_FREE char *mark = xasprintf("%s/" LINEAGE_MARK, data);
    AUTO_FD lock = folder_lock(data, error);

    if (lock < 0 || folder_check_whole(data, error) < 0)
        return -1;
    if (!folder_has(data, STORE_FILE))
        return error_set(error, "%s has no SQLite store to migrate", data);
    if (copy_store(config, error) < 0 || folder_record_store(config, error) < 0)
        return -1;
    unlink(mark); /* so that the file, if it is ever put back, counts as an old copy */
    if (rename(store, aside) < 0)
        return error_errno(error, "the store was copied, but %s cannot be moved aside", store);
    printf("Copied the store to PostgreSQL. Start takod with the same --store; %s is no longer "
           "used.\n",
           aside);
    return folder_sync(data, error);
}
