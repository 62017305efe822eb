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
#include "engine/access.h"
#include "store/maintenance.h"
#include "takod/app_data.h"
#include "takod/folder.h"
#include "takod/gaps.h"
#include "takod/maintenance.h"
#include "takod/revocations.h"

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
    struct buf *admin_token;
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
    if (streq(name, "admin.token"))
        buf_put(unpacking->admin_token, str_trim(content));
    if (folder_create(parent, unpacking->error) < 0)
        return -1;
    return file_replace(path, content, unpacking->error);
}

struct restoring {
    const struct config *config;
    struct txn *archive;
    struct revocations revocations;
    struct buf lacking; /* lines for the operator */
    struct buf admin_token;
    bool needs_admin, is_token_revoked;
};

static void amend_store(struct txn *txn, void *context)
{
    struct restoring *restoring = context;

    gaps_record(&(struct gaps){0}, txn);
    revocations_apply(&restoring->revocations, txn);
    restoring->needs_admin = !store_has_other_admin_token(txn, "", "");
    restoring->is_token_revoked =
        restoring->admin_token.len && !token_is_held(txn, buf_str(&restoring->admin_token));
}

static int open_once(const char *stage, enum engine_mode mode, struct restoring *restoring,
                     struct error *error)
{
    struct engine *engine = engine_open(stage, &restoring->config->settings, mode, error);
    int result = engine ? 0 : -1;
    AUTO_POOL pool = {0};

    if (engine && mode == ENGINE_RESTORE &&
        store_write(engine->store, &pool, amend_store, restoring) != STORE_OK)
        result = error_set(error, "cannot write to the store of %s", stage);
    engine_close(engine);
    return result;
}

static int fill_stage(const char *stage, struct restoring *restoring, struct error *error)
{
    struct txn *archive = restoring->archive;
    struct unpacking unpacking = {stage, &restoring->admin_token, error};

    if (folder_create(stage, error) < 0)
        return -1;
    if (folder_empty(stage) < 0)
        return error_errno(error, "cannot empty %s", stage);
    if (archive_list(archive, unpack_file, &unpacking) < 0 ||
        app_data_restore(archive, stage, error) < 0 ||
        gaps_restore(archive, stage, &restoring->lacking, error) < 0 ||
        archive_extract_store(archive, stage, error) < 0 ||
        open_once(stage, ENGINE_RESTORE, restoring, error) < 0)
        return -1;
    return restoring->needs_admin ? open_once(stage, ENGINE_NEW_ADMIN_TOKEN, restoring, error) : 0;
}

static int unpack(struct restoring *restoring, struct error *error)
{
    const char *data = restoring->config->data_folder;
    AUTO_FREE char *stage = xasprintf("%s/" RESTORE_STAGE, data);
    AUTO_FD lock = folder_create(data, error) < 0 ? -1 : folder_lock(data, error);

    /* A Host may have come and gone while the backup was verified. */
    if (lock < 0 || each_entry(data, refuse_entry, error) < 0)
        return -1;
    if (fill_stage(stage, restoring, error) < 0) {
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

static void report(const struct restoring *restoring)
{
    const char *data = restoring->config->data_folder;
    AUTO_BUF time = {0};

    clock_format(&time, archive_time(restoring->archive));
    printf("Restored %s as it was at %s. Stop the old Host for good before you start this.\n%s%s",
           data, time.ptr, buf_str(&restoring->lacking).ptr, restoring->revocations.report.ptr);
    if (restoring->needs_admin)
        printf("That left no admin a token, so %s/admin.token is a new one.\n", data);
    else if (restoring->is_token_revoked)
        printf("The token in %s/admin.token is revoked; `takod admin-token` makes another.\n",
               data);
}

int restore_run(const struct config *config, struct error *error)
{
    struct restoring restoring = {.config = config, .admin_token.secret = true};
    AUTO_POOL pool = {0};
    struct error reported;

    if (each_entry(config->data_folder, refuse_entry, error) < 0 ||
        !(restoring.archive = archive_open(config->operand, &pool, error)))
        return -1;

    /* A failure to read the archive is sticky, so it has failed the copy of the store too. */
    int result = revocations_find(&restoring.revocations, restoring.archive, config, error);
    if (result == 0 && (result = unpack(&restoring, error)) == 0)
        report(&restoring);
    store_let_go(restoring.archive, &reported);
    revocations_free(&restoring.revocations);
    buf_free(&restoring.lacking);
    buf_free(&restoring.admin_token);
    return result;
}
