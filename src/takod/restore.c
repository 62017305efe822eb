/*
 * `takod restore`.
 *
 * 1. The data folder is not touched until the whole backup has been verified.
 * 2. The Host is put together in a stage inside that folder, which may be a mount point or the only
 *    one that this user can write. Its entries then move up, and the stage goes last.
 * 3. No takod uses a folder that has a stage.
 */
#include "base/clock.h"
#include "base/file.h"
#include "engine/engine.h"
#include "store/maintenance.h"
#include "takod/app_data.h"
#include "takod/folder.h"
#include "takod/maintenance.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Visits the folder's entries, but for those that an unused one may have, until one fails. */
static int each_entry(const char *folder,
                      int (*visit)(const char *folder, const char *name, struct error *error),
                      struct error *error)
{
    static const char *const others[] = {"lost+found", "lock", RESTORE_STAGE};
    json_auto_t *names = folder_list(folder, error);
    json_t *name;
    size_t i;

    json_array_foreach(names, i, name)
        if (str_index(json_str(name), others, COUNT(others)) < 0 &&
            visit(folder, json_string_value(name), error) < 0)
            return -1;
    return names ? 0 : -1;
}

static int refuse_entry(const char *folder, const char *name, struct error *error)
{
    return error_set(error, "%s is not empty (it has %s), and a restore overwrites nothing", folder,
                     name);
}

static int move_up(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *from = xasprintf("%s/%s", folder, name);
    AUTO_FREE char *to = xasprintf("%s/../%s", folder, name);

    return rename(from, to) < 0 ? error_errno(error, "cannot move %s", from) : 0;
}

struct unpacking {
    const char *stage;
    struct error *error;
};

static int unpack_file(const char *name, struct str content, void *context)
{
    const struct unpacking *unpacking = context;
    AUTO_FREE char *path = xasprintf("%s/%s", unpacking->stage, name);
    AUTO_FREE char *parent = folder_of(path);

    if (!backup_holds(name))
        return error_set(unpacking->error, "the backup holds %s, which this takod does not know",
                         name);
    if (folder_create(parent, unpacking->error) < 0)
        return -1;
    return file_replace(path, content, unpacking->error);
}

static int fill_stage(const char *stage, struct txn *archive, const struct config *config,
                      struct error *error)
{
    if (folder_create(stage, error) < 0)
        return -1;
    if (folder_empty(stage) < 0)
        return error_errno(error, "cannot empty %s", stage);
    if (archive_list(archive, unpack_file, &(struct unpacking){stage, error}) < 0 ||
        app_data_restore(archive, stage, error) < 0 ||
        archive_extract_store(archive, stage, error) < 0)
        return -1;

    struct engine *engine = engine_open(stage, &config->settings, ENGINE_RESTORE, error);
    int result = engine ? 0 : -1;
    engine_close(engine);
    return result;
}

static int unpack(struct txn *archive, const struct config *config, struct error *error)
{
    const char *data = config->data_folder;
    AUTO_FREE char *stage = xasprintf("%s/" RESTORE_STAGE, data);
    AUTO_FD lock = folder_create(data, error) < 0 ? -1 : folder_lock(data, error);

    /* A Host may have come and gone while the backup was verified. */
    if (lock < 0 || each_entry(data, refuse_entry, error) < 0)
        return -1;
    if (fill_stage(stage, archive, config, error) < 0) {
        /* Synced or not, the stage stays, and keeps a takod from starting on nothing. */
        mkdir(stage, 0700);
        folder_empty(stage);
        return -1;
    }
    if (each_entry(stage, move_up, error) < 0 || folder_sync(data, error) < 0)
        return -1;
    if (rmdir(stage) < 0)
        return error_errno(error, "cannot remove %s", stage);
    return folder_sync(data, error);
}

int restore_run(const struct config *config, struct error *error)
{
    AUTO_POOL pool = {0};
    AUTO_BUF time = {0};
    struct error reported;

    if (each_entry(config->data_folder, refuse_entry, error) < 0)
        return -1;
    struct txn *archive = archive_open(config->operand, &pool, error);
    if (!archive)
        return -1;
    clock_format(&time, archive_time(archive));

    /* A failure to read the archive is sticky, so it has failed the copy of the store too. */
    int result = unpack(archive, config, error);
    store_let_go(archive, &reported);
    if (result == 0)
        printf("Restored %s as it was at %s. Stop the old Host for good before you start this.\n",
               config->data_folder, time.ptr);
    return result;
}
