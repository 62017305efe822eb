/*
 * `takod backup`. It takes no lock, and so runs beside a Host.
 *
 * The store is copied as of one moment, but the files beside it cannot be. So they are read before
 * that moment, for those that a later delete removes, and again after it, for those just written.
 * The copy of the store then says which snapshots belong to it.
 *
 * Blobs never change, and are pinned from before that moment, so they are exactly the store's. Each
 * tenant's database is of a later moment of its own, and so has all that the store says it has.
 */
#include "base/file.h"
#include "engine/check.h"
#include "store/records.h"
#include "takod/app_data.h"
#include "takod/folder.h"
#include "takod/gaps.h"
#include "takod/maintenance.h"
#include "takod/revocations.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 16 << 20
};

static const char *const folders[] = {"", "keys/", "tls/", "greetings/"};
static const char *const patterns[] = {"admin.token", "ca.pem", "keys/*.key", "tls/*.pem",
                                       "greetings/*.*[0-9]"};

bool backup_holds(const char *name)
{
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_PATHNAME | FNM_PERIOD) == 0)
            return true;
    return false;
}

/* Sets files[name] to its content, unless it has just been removed. */
static int read_file(json_t *files, const char *data, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", data, name);
    AUTO_BUF content = {.secret = true};

    if (file_read(&content, path, MAX_FILE_BYTES, error) < 0)
        return errno == ENOENT ? 0 : -1;
    json_object_set_new_nocheck(files, name,
                                json_stringn_nocheck(buf_str(&content).ptr, content.len));
    return 0;
}

static int read_files(json_t *files, const char *data, struct error *error)
{
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", data, folders[i]);
        json_auto_t *entries = folder_list(path, error);
        json_t *entry;
        size_t at;

        if (!entries)
            return -1;
        json_array_foreach(entries, at, entry) {
            AUTO_FREE char *name = xasprintf("%s%s", folders[i], json_string_value(entry));

            if (backup_holds(name) && read_file(files, data, name, error) < 0)
                return -1;
        }
    }
    return 0;
}

/* False for a snapshot, UID.GENERATION, of a Resource or a generation that the store lacks. */
static bool belongs(struct txn *archive, const char *name)
{
    const char *snapshot = after_prefix(name, "greetings/");
    struct resource resource;
    int64_t generation;

    if (!snapshot)
        return true;
    AUTO_FREE char *uid = xstrndup(snapshot, strcspn(snapshot, "."));
    return store_get_resource(archive, uid, &resource) && resource.name &&
           str_to_uint(str_of(snapshot + strlen(uid) + 1), resource.generation, &generation);
}

static int add_files(struct txn *archive, json_t *files, const char *data, struct error *error)
{
    const char *name;
    json_t *content;

    if (read_files(files, data, error) < 0 || check_keys(archive, data, error) < 0)
        return -1;
    json_object_foreach(files, name, content)
        if (belongs(archive, name))
            archive_add(archive, name, json_str(content));
    return 0;
}

static char draft[PATH_MAX], draft_journal[PATH_MAX + sizeof "-journal"],
    draft_database[PATH_MAX + sizeof "-database"];

static int fill(const struct config *config, struct gaps *gaps, struct error *error)
{
    const char *data = config->data_folder;
    struct store_options options = store_options_of(data, &config->settings);
    json_auto_t *files = json_object();
    AUTO_POOL pool = {0};
    AUTO_APP_DATA app_data = {config, gaps_add, .context = gaps};

    if (app_data_pin(&app_data, error) < 0 || read_files(files, data, error) < 0)
        return -1;
    struct txn *archive = archive_create(draft, &options, &pool, error);
    if (!archive)
        return -1;
    int result = add_files(archive, files, data, error);
    if (result == 0 && (result = app_data_reach(&app_data, archive, error)) == 0) {
        app_data_back_up(&app_data, draft_database);
        gaps_record(gaps, archive);
        revocations_note_source(archive, config);
        archive_seal(archive);
    }
    if (store_let_go(archive, error) < 0)
        return error_prefix(error, "cannot copy the store in %s to %s", data, draft);
    return result;
}

/* A slip of the hand must not cost a file, least of all one of the Host's. */
static int check_destination(const char *path, const char *parent, const char *data,
                             struct error *error)
{
    struct stat file, a, b;

    if (stat(parent, &a) == 0 && stat(data, &b) == 0 && a.st_dev == b.st_dev &&
        a.st_ino == b.st_ino)
        return error_set(error, "%s is in the data folder, and would be lost with it", path);
    if (lstat(path, &file) == 0 && !(S_ISREG(file.st_mode) && !file.st_size) &&
        !archive_is_at(path))
        return error_set(error, "%s exists and is not a backup, so it is not replaced", path);
    return 0;
}

static void remove_draft(void)
{
    unlink(draft);
    unlink(draft_journal);
    unlink(draft_database);
}

static void stop(int number)
{
    remove_draft();
    signal(number, SIG_DFL);
    raise(number);
}

static int open_draft(const char *path)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};

    snprintf(draft, sizeof draft, "%s.draft-XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    snprintf(draft_journal, sizeof draft_journal, "%s-journal", draft);
    snprintf(draft_database, sizeof draft_database, "%s-database", draft);
    for (size_t i = 0; fd >= 0 && i < COUNT(signals); i++)
        if (signal(signals[i], stop) == SIG_IGN)
            signal(signals[i], SIG_IGN); /* as nohup asked */
    return fd;
}

int backup_run(const struct config *config, struct error *error)
{
    const char *data = config->data_folder, *path = config->operand;
    AUTO_FREE char *parent = folder_of(path);

    if (folder_check(config, error) < 0 || check_destination(path, parent, data, error) < 0)
        return -1;
    AUTO_FD fd = open_draft(path);
    if (fd < 0)
        return error_errno(error, "cannot write %s", path);

    struct gaps gaps = {0};
    int result = fill(config, &gaps, error);
    buf_free(&gaps.names);
    /* An earlier backup, even an incomplete one, may have the only copy of what this one lacks. */
    AUTO_FREE char *target =
        gaps.count ? xasprintf("%s.incomplete%s", path, strrchr(draft, '-')) : xstrdup(path);
    if (result == 0 && (fsync(fd) < 0 || rename(draft, target) < 0))
        result = error_errno(error, "cannot write %s", target);
    remove_draft();
    if (result < 0 || folder_sync(parent, error) < 0)
        return -1;
    if (gaps.count)
        return error_set(error, "wrote %s instead of %s, since it lacks the %zu item%s above",
                         target, path, gaps.count, gaps.count == 1 ? "" : "s");
    printf("Wrote %s. It holds the Host's keys and tokens: keep it as private as they are.\n",
           path);
    return 0;
}
