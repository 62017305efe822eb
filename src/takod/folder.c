#include "takod/folder.h"

#include "base/file.h"
#include "base/log.h"
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define POSTGRES_MARK "uses-postgres"

bool folder_has(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

int folder_check_whole(const char *folder, struct error *error)
{
    if (!folder_has(folder, RESTORE_STAGE))
        return 0;
    return error_set(error, "a restore into %s did not finish; empty the folder and restore again",
                     folder);
}

int folder_check(const struct config *config, struct error *error)
{
    const char *folder = config->data_folder;

    if (folder_check_whole(folder, error) < 0)
        return -1;
    if (config->settings.store_url && folder_has(folder, STORE_FILE))
        return error_set(
            error,
            "%s has a store of its own; to move it, run `takod migrate --data DIR --store URL`",
            folder);
    if (!config->settings.store_url && folder_has(folder, POSTGRES_MARK))
        return error_set(error, "%s belongs to a PostgreSQL store; name that with --store", folder);
    return 0;
}

int folder_record_store(const struct config *config, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" POSTGRES_MARK, config->data_folder);

    if (!config->settings.store_url || folder_has(config->data_folder, POSTGRES_MARK))
        return 0;
    return file_replace(path, STR(""), error);
}

static int refuse_user(const char *folder, uid_t owner, const char *why, struct error *error)
{
    const struct passwd *entry = getpwuid(owner);
    AUTO_FREE char *user = entry ? xstrdup(entry->pw_name) : xasprintf("'#%u'", owner);

    return error_set(error, "%s belongs to another user%s; run this with sudo -u %s", folder, why,
                     user);
}

/*
 * The keys show the Host's user. Before there are any, the folder's owner is the one that a restore
 * is for, while a first start may well be root's, on a volume that another user made.
 */
int folder_check_access(const struct config *config, struct error *error)
{
    const char *folder = config->data_folder;
    AUTO_FREE char *keys = xasprintf("%s/keys", folder);
    bool restores = config->command == COMMAND_RESTORE;
    struct stat status;

    if (stat(folder, &status) < 0) {
        if (restores || config->command == COMMAND_SERVE)
            return 0;
        return error_set(error, "there is no Host in %s (%s); name its folder with --data", folder,
                         strerror(errno));
    }
    if (S_ISDIR(status.st_mode) && status.st_uid != geteuid() && access(folder, X_OK) < 0)
        return refuse_user(folder, status.st_uid, "", error);
    if (geteuid() == 0 && (stat(keys, &status) == 0 || restores) && status.st_uid != 0)
        return refuse_user(folder, status.st_uid,
                           ", who could not use the files that root leaves in it", error);
    return 0;
}

/* A record lock, unlike flock(), is never shared with a driver that is being started. */
static int take_lock(int fd, const char *folder, struct error *error)
{
    struct flock lock = {.l_type = F_WRLCK};

    if (fcntl(fd, F_SETLK, &lock) == 0)
        return 0;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &lock) < 0)
        return error_errno(error, "cannot lock %s/lock", folder);
    return error_set(error, "the folder %s is in use by another takod (process %d)", folder,
                     (int)lock.l_pid);
}

int folder_lock(const char *folder, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/lock", folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(error, "cannot use the folder %s", folder);
    if (take_lock(fd, folder, error) == 0)
        return fd;
    close(fd);
    return -1;
}

static void close_to_others(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    struct stat status;

    if (stat(path, &status) == 0 && (status.st_mode & 077) &&
        chmod(path, status.st_mode & 0700) == 0)
        log_info("closed to other users", "path", path);
}

static bool is_unused(const char *folder)
{
    json_auto_t *names = folder_list(folder, &(struct error){0});

    return names && json_array_size(names) == folder_has(folder, "lock");
}

void folder_make_private(const char *folder)
{
    static const char *const ours[] = {STORE_FILE,
                                       (STORE_FILE "-wal"),
                                       (STORE_FILE "-shm"),
                                       "admin.token",
                                       "keys",
                                       "tls",
                                       "run",
                                       "greetings",
                                       "blobs",
                                       "home",
                                       "databases",
                                       "actors"};

    if (is_unused(folder))
        close_to_others(folder, ".");
    for (size_t i = 0; i < COUNT(ours); i++)
        close_to_others(folder, ours[i]);
}
