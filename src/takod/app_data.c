#include "takod/app_data.h"

#include "apps/actors/actors.h"
#include "apps/artifacts/artifacts.h"
#include "apps/databases.h"
#include "base/file.h"
#include "store/records.h"
#include "targets/sql/database.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_MILLISECONDS = 3600000 /* for another node to copy or check a large database */
};

/* Of one home's databases. */
struct walk {
    struct app_data *data;
    const char *scratch;
    enum depot_result (*act)(const struct walk *walk, const char *name, struct error *error);
    const struct home *home; /* NULL for this folder */
    struct error error;      /* why it cannot be listed */
};

static void report(const struct app_data *data, const char *subject, const char *fault)
{
    data->visit(subject, fault, data->context);
}

static bool is_live(struct txn *txn, const char *uid)
{
    struct pool *outer = txn_pool(txn);
    struct resource resource;
    AUTO_POOL pool = {0};

    txn_use_pool(txn, &pool);
    bool live = store_get_resource(txn, uid, &resource) && resource.name;
    txn_use_pool(txn, outer);
    return live;
}

/* A folder may have files from before a restore, whose Resources now have another home. */
static bool belongs(const struct walk *walk, const char *uid)
{
    const struct app_data *data = walk->data;
    const struct home *here = walk->home ?: data->own;
    struct home home;

    if (!is_live(data->txn, uid))
        return false;
    if (!data->cluster || !store_get_home_of(data->cluster, uid, &home))
        return !walk->home;
    return here && streq(home.id, here->id);
}

static enum depot_result ask_home(const struct walk *walk, const char *verb, const char *name,
                                  struct peer_request request, struct error *error)
{
    AUTO_FREE char *target = xasprintf("/%s/%s", verb, name);
    struct peer peer = peer_of(walk->home);

    request.target = target;
    return peer_ask_and_wait(&peer, &request, error);
}

static json_t *list_home(struct walk *walk)
{
    AUTO_BUF text = {0};

    if (!walk->home)
        return databases_list(walk->data->options.folder);
    if (home_check_reach(walk->home, &walk->error) < 0 ||
        ask_home(walk, "list-databases", "", (struct peer_request){.answer = &text},
                 &walk->error) != DEPOT_DONE)
        return NULL;
    return json_parse(buf_str(&text), 0, &walk->error);
}

static void report_resource(const char *uid, void *context)
{
    const struct walk *walk = context;
    AUTO_FREE char *subject = xasprintf("the data of Resource %s", uid);

    if (is_live(walk->data->txn, uid))
        report(walk->data, subject, walk->error.message);
}

/* The store has moved on since `txn` began, and a delete removes the file before the Resource. */
static bool is_being_deleted(const struct app_data *data, const char *uid)
{
    struct resource resource;
    struct error error;
    AUTO_POOL pool = {0};
    struct txn *now = store_inspect(&data->options, &pool, &error);

    if (!now)
        return false;
    bool is_going = !store_get_resource(now, uid, &resource) || !resource.name ||
                    resource.phase == PHASE_DELETING;
    return store_let_go(now, &error) == 0 && is_going;
}

struct roll_call {
    const struct walk *walk;
    const json_t *found;
    const struct database_kind *kind;
};

static void report_if_lost(const char *uid, void *context)
{
    const struct roll_call *call = context;
    const struct app_data *data = call->walk->data;
    AUTO_FREE char *name = xasprintf("%s%s%s", call->kind->before, uid, call->kind->after);

    if (!json_object_get(call->found, name) && belongs(call->walk, uid) &&
        !is_being_deleted(data, uid))
        report(data, name, call->kind->if_lost);
}

/* Returns false if the rest of its Resource's files are being removed too. */
static bool visit_database(const struct walk *walk, const char *name, const char *uid)
{
    struct error error;
    enum depot_result result = walk->act(walk, name, &error);

    if (result == DEPOT_LACKS_IT && is_being_deleted(walk->data, uid))
        return false;
    if (result != DEPOT_DONE)
        report(walk->data, name, result == DEPOT_LACKS_IT ? "it is missing" : error.message);
    return true;
}

static void walk_home(struct walk *walk)
{
    json_auto_t *found = list_home(walk);
    AUTO_FREE char *owner = NULL;
    bool is_wanted = false;
    const char *name;
    json_t *fault;

    if (!found && walk->home)
        store_scan_placed(walk->data->cluster, walk->home->id, report_resource, walk);
    json_object_foreach(found, name, fault) {
        AUTO_FREE char *uid = is_database_name(name) ? database_owner(name) : NULL;

        if (txn_has_failed(walk->data->txn))
            return;
        if (!uid) {
            report(walk->data, name, json_string_value(fault) ?: "it is no database");
            continue;
        }
        if (!owner || !streq(owner, uid)) {
            is_wanted = belongs(walk, uid);
            free(owner);
            owner = TAKE(uid);
        }
        is_wanted = is_wanted && visit_database(walk, name, owner);
    }
    for (const struct database_kind *kind = database_kinds; found && kind->form; kind++)
        store_scan_created(walk->data->txn, kind->form, report_if_lost,
                           &(struct roll_call){walk, found, kind});
}

static void walk_databases(struct walk *walk)
{
    const struct app_data *data = walk->data;

    walk_home(walk);
    for (size_t i = 0; i < data->homes.count; i++) {
        walk->home = &data->homes.at[i];
        if (walk->home != data->own)
            walk_home(walk);
    }
    if (data->cluster && txn_has_failed(data->cluster))
        txn_break(data->txn, "the connection that read the nodes' homes has failed");
}

static enum depot_result result_of(int result)
{
    if (result >= 0)
        return DEPOT_DONE;
    return errno == ENOENT ? DEPOT_LACKS_IT : DEPOT_FAILED;
}

static enum depot_result copy_database(const struct walk *walk, const char *name, int *fd,
                                       struct error *error)
{
    if (!walk->home)
        return result_of(*fd =
                             database_copy(walk->data->options.folder, name, walk->scratch, error));
    *fd = open(walk->scratch, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*fd < 0)
        return error_errno(error, "cannot write %s", walk->scratch);
    unlink(walk->scratch);
    return ask_home(walk, "copy-database", name,
                    (struct peer_request){.to = fd, .patience = COPY_MILLISECONDS}, error);
}

static enum depot_result back_up_database(const struct walk *walk, const char *name,
                                          struct error *error)
{
    AUTO_FD fd = -1;
    enum depot_result result = copy_database(walk, name, &fd, error);

    return result == DEPOT_DONE ? archive_add_pieces(walk->data->txn, name, fd, error) : result;
}

static enum depot_result check_database(const struct walk *walk, const char *name,
                                        struct error *error)
{
    if (!walk->home)
        return result_of(database_check(walk->data->options.folder, name, error));
    return ask_home(walk, "check-database", name,
                    (struct peer_request){.patience = COPY_MILLISECONDS}, error);
}

/* A descriptor of it, if it has the size and the digest that the store knows. */
static int open_blob(struct blobs *blobs, const struct blob_record *blob, struct error *error)
{
    const char *digest = after_prefix(blob->name, ARTIFACT_BLOB);
    int fd = blob_open(blobs, blob->name, error);
    AUTO_BUF content = {0};
    struct stat status;

    if (fd < 0)
        return errno == ENOENT ? error_set(error, "it is missing") : -1;
    if (fstat(fd, &status) < 0)
        error_errno(error, "cannot read it");
    else if (status.st_size != blob->size)
        error_set(error, "it has %" PRId64 " bytes, and should have %" PRId64,
                  (int64_t)status.st_size, blob->size);
    else if (!digest || artifact_read_fd(fd, digest, &content, error) == 0)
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
        report(data, name, error.message);
}

static void check_blob(const struct blob_record *blob, void *context)
{
    const struct app_data *data = context;
    AUTO_FREE char *name = xasprintf(BLOBS_FOLDER "/%s", blob->name);
    struct error error;

    if (!blob->needed)
        return;
    AUTO_FD fd = open_blob(data->blobs, blob, &error);
    if (fd < 0)
        report(data, name, error.message);
}

void app_data_back_up(struct app_data *data, const char *scratch)
{
    walk_databases(&(struct walk){data, scratch, .act = back_up_database});
    store_scan_blobs(data->txn, back_up_blob, data);
}

void app_data_check(struct app_data *data)
{
    walk_databases(&(struct walk){.data = data, .act = check_database});
    store_scan_blobs(data->txn, check_blob, data);
}

struct unpacking {
    const char *folder;
    int fd; /* of the latest file */
    struct error *error;
};

static int begin_file(struct unpacking *unpacking, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", unpacking->folder, name);
    AUTO_FREE char *parent = folder_of(path);
    const char *blob = after_prefix(name, BLOBS_FOLDER "/");

    if (blob ? !is_blob_name(blob) : !is_database_name(name))
        return error_set(unpacking->error, "the backup holds %s, which this takod does not know",
                         name);
    if (folder_create(parent, unpacking->error) < 0)
        return -1;
    if (after_prefix(name, ACTORS_FOLDER "/") && database_witness(path, unpacking->error) < 0)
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
    if (file_write_fd(unpacking->fd, content) < 0 ||
        (first && is_database_name(name) && db_mark_logless(unpacking->fd) < 0))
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
