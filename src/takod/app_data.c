#include "takod/app_data.h"

#include "apps/actors/actors.h"
#include "apps/artifacts/artifacts.h"
#include "base/file.h"
#include "base/id.h"
#include "store/records.h"
#include "targets/sql/database.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

/* Below the first folder, each starts with the UID of the Resource that it belongs to. */
static const char *const database_patterns[] = {DB_FOLDER "/*" DB_SUFFIX,
                                                ACTORS_FOLDER "/*/*" DB_SUFFIX};

static bool is_database(const char *name)
{
    for (size_t i = 0; i < COUNT(database_patterns); i++)
        if (fnmatch(database_patterns[i], name, FNM_PATHNAME | FNM_PERIOD) == 0)
            return true;
    return false;
}

static bool has_owner(struct txn *txn, const char *name)
{
    const char *rest = strchr(name, '/') + 1;
    AUTO_FREE char *uid = xstrndup(rest, strcspn(rest, "./"));
    struct pool *outer = txn_pool(txn);
    struct resource resource;
    AUTO_POOL pool = {0};

    txn_use_pool(txn, &pool);
    bool live = store_get_resource(txn, uid, &resource) && resource.name;
    txn_use_pool(txn, outer);
    return live;
}

struct walk {
    const struct app_data *data;
    const char *scratch;
    int (*act)(const struct walk *walk, const char *name, const char *path, struct error *error);
};

static void walk_folder(const struct walk *walk, const char *folder, int depth)
{
    const struct app_data *data = walk->data;
    AUTO_FREE char *folder_path = xasprintf("%s/%s", data->folder, folder);
    struct error error;
    json_auto_t *entries = folder_list(folder_path, &error);

    if (!entries && errno != ENOTDIR)
        data->visit(folder, error.message, data->context);
    for (size_t i = 0; i < json_array_size(entries) && !txn_has_failed(data->txn); i++) {
        AUTO_FREE char *name =
            xasprintf("%s/%s", folder, json_string_value(json_array_get(entries, i)));
        AUTO_FREE char *path = xasprintf("%s/%s", data->folder, name);

        if (depth > 0)
            walk_folder(walk, name, depth - 1);
        else if (is_database(name) && has_owner(data->txn, name) &&
                 walk->act(walk, name, path, &error) < 0 && db_exists(path, &(struct error){0}))
            data->visit(name, error.message, data->context);
    }
}

static void walk_databases(const struct walk *walk)
{
    walk_folder(walk, DB_FOLDER, 0);
    walk_folder(walk, ACTORS_FOLDER, 1);
}

static int back_up_database(const struct walk *walk, const char *name, const char *path,
                            struct error *error)
{
    if (db_snapshot(path, walk->scratch, error) < 0)
        return -1;
    AUTO_FD fd = open(walk->scratch, O_RDONLY | O_CLOEXEC);
    int result = fd < 0 ? error_errno(error, "cannot read %s", walk->scratch)
                        : archive_add_pieces(walk->data->txn, name, fd, error);

    unlink(walk->scratch);
    return result;
}

static int check_database(const struct walk *walk, const char *name, const char *path,
                          struct error *error)
{
    (void)walk, (void)name;
    return db_check(path, error);
}

/* A descriptor of it, if it has the size that the store knows. */
static int open_blob(struct blobs *blobs, const struct blob_record *blob, struct error *error)
{
    int fd = blob_open(blobs, blob->name, error);
    struct stat status;

    if (fd < 0)
        return errno == ENOENT ? error_set(error, "it is missing") : -1;
    if (fstat(fd, &status) < 0)
        error_errno(error, "cannot read it");
    else if (status.st_size != blob->size)
        error_set(error, "it has %" PRId64 " bytes, and should have %" PRId64,
                  (int64_t)status.st_size, blob->size);
    else
        return fd;
    close(fd);
    return -1;
}

static void back_up_blob(const struct blob_record *blob, void *context)
{
    const struct app_data *data = context;
    AUTO_FREE char *name = xasprintf(BLOBS_FOLDER "/%s", blob->name);
    struct error error;
    AUTO_FD fd = open_blob(data->blobs, blob, &error);

    if ((fd < 0 || archive_add_pieces(data->txn, name, fd, &error) < 0) && blob->needed)
        data->visit(name, error.message, data->context);
}

static void check_blob(const struct blob_record *blob, void *context)
{
    const struct app_data *data = context;
    const char *digest = after_prefix(blob->name, ARTIFACT_BLOB);
    AUTO_FREE char *name = xasprintf(BLOBS_FOLDER "/%s", blob->name);
    AUTO_BUF content = {0};
    struct error error;

    if (!blob->needed)
        return;
    AUTO_FD fd = open_blob(data->blobs, blob, &error);
    if (fd < 0 || (digest && artifact_read(data->blobs, digest, &content, &error) < 0))
        data->visit(name, error.message, data->context);
}

void app_data_back_up(const struct app_data *data, const char *scratch)
{
    walk_databases(&(struct walk){data, scratch, back_up_database});
    store_scan_blobs(data->txn, back_up_blob, (void *)data);
}

void app_data_check(const struct app_data *data)
{
    walk_databases(&(struct walk){.data = data, .act = check_database});
    store_scan_blobs(data->txn, check_blob, (void *)data);
}

struct unpacking {
    const char *folder;
    int fd; /* of the latest file */
    struct error *error;
};

static int begin_file(struct unpacking *unpacking, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", unpacking->folder, name);
    AUTO_FREE char *copy = xstrdup(path);
    const char *blob = after_prefix(name, BLOBS_FOLDER "/");

    if (blob ? !is_blob_name(blob) : !is_database(name))
        return error_set(unpacking->error, "the backup holds %s, which this takod does not know",
                         name);
    if (folder_create(dirname(copy), unpacking->error) < 0)
        return -1;
    close_pointer(&unpacking->fd);
    unpacking->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return unpacking->fd < 0 ? error_errno(unpacking->error, "cannot write %s", path) : 0;
}

static int unpack_piece(const char *name, bool first, struct str content, void *context)
{
    struct unpacking *unpacking = context;

    if (first && begin_file(unpacking, name) < 0)
        return -1;
    if (file_write_fd(unpacking->fd, content) < 0)
        return error_errno(unpacking->error, "cannot write %s/%s", unpacking->folder, name);
    return 0;
}

int app_data_restore(struct txn *archive, const char *folder, struct error *error)
{
    struct unpacking unpacking = {folder, -1, error};
    AUTO_FD whole = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = archive_list_pieces(archive, unpack_piece, &unpacking);

    /* One sync for what may be a million files. It reports any failure since `whole` was opened. */
    if (result == 0 && unpacking.fd >= 0 && syncfs(whole) < 0)
        result = error_errno(error, "cannot sync %s", folder);
    close_pointer(&unpacking.fd);
    return result;
}
