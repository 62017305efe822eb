/* The objects of an ObjectBucket. A large one travels in pieces, so memory holds only one. */
#include "base/clock.h"
#include "base/file.h"
#include "cli/data/data.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "client/artifact.h"
#include "wire/data.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define KIND "ObjectBucket"

enum {
    PIECE_BYTES = 8 << 20
};

static int64_t size_of(const json_t *object)
{
    return json_get_int(object, "size");
}

static int collect_rows(struct remote *remote, const json_t *page, void *rows)
{
    json_t *item;
    size_t i;

    json_array_foreach(json_object_get(page, "prefixes"), i, item)
        json_array_append_new(rows, json_pack("{sO sb}", "key", item, "isPrefix", true));
    json_array_foreach(json_object_get(page, "objects"), i, item) {
        AUTO_BUF time = {0};

        clock_format(&time, json_get_int(item, "uploadedAtMillis"));
        if (remote->session->format == FORMAT_TABLE)
            json_object_set_new(item, "uploaded", json_string(time.ptr));
        json_array_append(rows, item);
    }
    return 0;
}

static int run_list(struct session *session)
{
    return list_run(session, KIND, collect_rows, "KEY,BYTES,UPLOADED",
                    (const char *[]){"/key", "/size", "/uploaded"}, "No objects.");
}

const struct command command_bucket_list = {
    .name = "bucket list",
    .arguments = "NAME",
    .summary = "List the objects of a bucket",
    .description = "NAME is the Resource's. For the binding FILES of the app shop, `tako deploy` "
                   "names it shop-files.",
    .flags = FLAGS(FLAG_PREFIX,
                   {"delimiter", 0, "TEXT", "show keys that agree up to this as one row", false},
                   FLAG_LIMIT, FLAG_UID),
    .examples =
        EXAMPLES({"Like a folder", "tako bucket list shop-files --prefix photos/ --delimiter /"}),
    .run = run_list,
};

/* Every piece is asked for under the ETag of `head`, so no two versions are ever mixed. */
static int download(struct remote *remote, json_t *key, const json_t *head, int fd,
                    const char *name)
{
    for (int64_t offset = 0; offset < size_of(head); offset += PIECE_BYTES) {
        json_t *arguments =
            json_pack("{sO sO? sI si}", "key", key, "ifMatch", json_object_get(head, "etag"),
                      "offset", (json_int_t)offset, "length", PIECE_BYTES);
        AUTO_REPLY piece = {0};

        if (remote_call(remote, "get", arguments, (struct str){0}, &piece) < 0 &&
            !streq(remote->failure, "precondition_failed"))
            return -1;
        if (!piece.has_bytes) {
            error_set(&remote->session->error, "%s changed while it was being read",
                      json_string_value(key));
            return hint(remote->session, "%s has only a part of it; try again", name);
        }
        if (write_bytes(remote->session, fd, name, buf_str(&piece.bytes)) < 0)
            return -1;
    }
    return 0;
}

static int run_get(struct session *session)
{
    json_auto_t *arguments = key_arguments(session);
    AUTO_REPLY head = {0};
    struct remote remote;

    if (!arguments || remote_open(&remote, session, session->args[0], KIND) < 0 ||
        remote_call(&remote, "head", json_incref(arguments), (struct str){0}, &head) < 0)
        return -1;
    if (!json_is_object(head.result))
        return no_such_key(&remote);
    if (session->format == FORMAT_TABLE)
        return download(&remote, json_object_get(arguments, "key"), head.result, STDOUT_FILENO,
                        "stdout");
    json_object_update(arguments, head.result);
    print_data(session->format, arguments);
    return 0;
}

const struct command command_bucket_get = {
    .name = "bucket get",
    .arguments = "NAME KEY",
    .summary = "Print an object",
    .description = "A file or a pipe gets exactly its bytes. With `-o json` or `-o yaml` its ETag, "
                   "size, type and time are printed instead.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Into a file", "tako bucket get shop-files photos/1.jpg > 1.jpg"}),
    .run = run_get,
};

struct upload {
    struct remote *remote;
    int fd;
    const char *path;
    struct buf piece;
    int64_t size; /* so far */
};

static void upload_free(struct upload *upload)
{
    buf_free(&upload->piece);
}

static int check_size(const struct upload *upload, int64_t size)
{
    if (size <= BUCKET_MAX_OBJECT_BYTES)
        return 0;
    return error_set(&upload->remote->session->error,
                     "%s is over an object's limit of %" PRId64 " bytes", upload->path,
                     BUCKET_MAX_OBJECT_BYTES);
}

/* Only the last piece is short. */
static int read_piece(struct upload *upload)
{
    struct buf *piece = &upload->piece;

    buf_truncate(piece, 0);
    if (file_read_some(piece, upload->fd, PIECE_BYTES) < 0)
        return error_errno(&upload->remote->session->error, "cannot read %s", upload->path);
    upload->size += (int64_t)piece->len;
    return check_size(upload, upload->size);
}

/* `names` is {key, uploadId}. */
static int send_parts(struct upload *upload, json_t *names)
{
    json_auto_t *parts = json_array();
    AUTO_BUF list = {0};

    while (upload->piece.len) {
        json_t *arguments = json_pack("{sI}", "partNumber", (json_int_t)json_array_size(parts) + 1);
        AUTO_REPLY part = {0};

        json_object_update(arguments, names);
        progress("Sending %s: %" PRId64 " MiB", upload->path, upload->size >> 20);
        if (remote_call(upload->remote, "uploadPart", arguments, buf_str(&upload->piece), &part) <
                0 ||
            read_piece(upload) < 0)
            return -1;
        json_array_append(parts, part.result);
    }
    json_write(&list, parts);
    return remote_call(upload->remote, "completeMultipartUpload", json_incref(names),
                       buf_str(&list), NULL);
}

/* If this fails too, the Host drops the upload in its own time. The first error is shown. */
static void abandon(struct remote *remote, json_t *names)
{
    struct session failed = *remote->session;

    remote_call(remote, "abortMultipartUpload", json_incref(names), (struct str){0}, NULL);
    remote->session->error = failed.error;
    remote->session->hint = failed.hint;
    remote->session->failure_status = failed.failure_status;
}

/* `arguments` is {key, contentType?}. The caller settles the remote. */
static int store_file(struct remote *remote, json_t *arguments, int fd, const char *path)
{
    CLEANUP(upload_free) struct upload upload = {remote, fd, .path = path};
    AUTO_REPLY created = {0};
    struct stat file = {0};

    fstat(fd, &file);
    if (check_size(&upload, file.st_size) < 0 || read_piece(&upload) < 0)
        return -1;
    if (upload.piece.len < PIECE_BYTES)
        return remote_start(remote, "put", json_incref(arguments), buf_str(&upload.piece), NULL,
                            NULL);
    if (remote_call(remote, "createMultipartUpload", json_incref(arguments), (struct str){0},
                    &created) < 0)
        return -1;

    json_auto_t *names = json_pack("{sO sO?}", "key", json_object_get(arguments, "key"), "uploadId",
                                   json_object_get(created.result, "uploadId"));
    if (send_parts(&upload, names) == 0)
        return 0;
    abandon(remote, names);
    return -1;
}

static int run_put(struct session *session)
{
    json_auto_t *arguments = key_arguments(session);
    const char *path = session->args[2], *type = flag_value(session, "content-type");
    bool from_stdin = streq(path, "-");
    AUTO_FD fd = from_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct remote remote;

    if (fd < 0)
        return error_errno(&session->error, "cannot read %s", path);
    if (!arguments ||
        set_typed(session, arguments, "contentType",
                  type ? type : media_type_of_asset(session->args[1])) < 0 ||
        remote_open(&remote, session, session->args[0], KIND) < 0)
        return -1;

    int started = store_file(&remote, arguments, fd, from_stdin ? "stdin" : path);
    if (remote_settle(&remote) < 0 || started < 0)
        return -1;
    report(session, arguments, "Stored %s in %s.", session->args[1], remote.name);
    return 0;
}

const struct command command_bucket_put = {
    .name = "bucket put",
    .arguments = "NAME KEY FILE",
    .summary = "Store a file, or stdin for -, as an object",
    .description = "It takes the place of any other object under KEY, and only once it is whole.",
    .flags = FLAGS({"content-type", 0, "TYPE", "instead of the one for KEY's extension", false},
                   FLAG_UID),
    .examples = EXAMPLES({"A file", "tako bucket put shop-files photos/1.jpg 1.jpg"},
                         {"From a pipe", "tar cz logs | tako bucket put shop-files logs.tgz -"}),
    .run = run_put,
};

static int run_delete(struct session *session)
{
    return delete_key(session, KIND);
}

const struct command command_bucket_delete = {
    .name = "bucket delete",
    .arguments = "NAME KEY",
    .summary = "Delete an object, if it is there",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"One object", "tako bucket delete shop-files photos/1.jpg"}),
    .run = run_delete,
};

static json_t *details_of(const json_t *object)
{
    return json_pack("{sO*}", "contentType", json_object_get(object, "contentType"));
}

/* Both allow for an object that has gone since it was listed. */

static int export_small(struct remote *remote, const json_t *arguments, const struct reply *reply,
                        void *export)
{
    json_auto_t *details = details_of(reply->result);

    (void)remote;
    if (!reply->has_bytes)
        return 0;
    return export_write(export, json_object_get(arguments, "key"), details, buf_str(&reply->bytes));
}

static int export_large(struct remote *remote, json_t *arguments, struct export *export)
{
    json_t *key = json_object_get(arguments, "key");
    AUTO_REPLY head = {0};

    if (remote_call(remote, "head", json_incref(arguments), (struct str){0}, &head) < 0)
        return -1;
    if (!json_is_object(head.result))
        return 0;

    json_auto_t *details = details_of(head.result);
    AUTO_FD fd = export_create(export, key, details);
    return fd < 0 ? -1 : download(remote, key, head.result, fd, export->path);
}

static int export_page(struct remote *remote, const json_t *page, void *export)
{
    json_t *object;
    size_t i;

    json_array_foreach(json_object_get(page, "objects"), i, object) {
        json_auto_t *arguments = json_pack("{sO?}", "key", json_object_get(object, "key"));

        if (size_of(object) > PIECE_BYTES / 8 ? export_large(remote, arguments, export)
                                              : remote_start(remote, "get", TAKE(arguments),
                                                             (struct str){0}, export_small, export))
            return -1;
    }
    return 0;
}

static int run_export(struct session *session)
{
    return export_run(session, KIND, export_page);
}

const struct command command_bucket_export = {
    .name = "bucket export",
    .arguments = "NAME DIR",
    .summary = "Copy a bucket into a new folder",
    .description = "Each object becomes a file, named by its key where that is a plain path. "
                   "DIR/" INDEX_FILE " has every key, with its content type.",
    .flags = FLAGS(FLAG_PREFIX, FLAG_UID),
    .examples = EXAMPLES({"All of it", "tako bucket export shop-files files"}),
    .run = run_export,
};

static int load_object(struct remote *remote, const json_t *entry, int fd, const char *path)
{
    json_auto_t *arguments = details_of(entry);

    json_object_set(arguments, "key", json_object_get(entry, "key"));
    if (!json_object_get(entry, "file"))
        json_object_set_new(arguments, "contentType", json_string(media_type_of_asset(path)));
    return store_file(remote, arguments, fd, path);
}

static int run_load(struct session *session)
{
    return load_run(session, KIND, load_object);
}

const struct command command_bucket_load = {
    .name = "bucket load",
    .arguments = "NAME DIR",
    .summary = "Store each file of a folder as an object",
    .description = "An export gets its keys and content types back. Any other file's key is its "
                   "path in DIR, and its type goes by its extension. Hidden files and links are "
                   "skipped, and other objects stay.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"A folder of pictures", "tako bucket load shop-files photos"}),
    .run = run_load,
};
