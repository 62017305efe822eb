/* Writing a folder of exported data. It starts empty, so it holds no link that could lead out. */
#include "base/file.h"
#include "cli/data/data.h"
#include "cli/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* An export that breaks off has no index, so it cannot pass for a whole one. */
#define UNFINISHED_INDEX INDEX_FILE ".unfinished"

static int create_file(const struct export *export, const char *path)
{
    return openat(export->folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* No name in it is empty or hidden, which also rules out "..", and other programs' settings. */
static bool is_plain_path(struct str key)
{
    for (size_t i = 0; i <= key.len; i++) {
        unsigned char c = i < key.len ? (unsigned char)key.ptr[i] : '/';

        if (c < ' ' || c == 0x7f || c == '\\')
            return false;
        if ((c == '/' || c == '.') && (i == 0 || key.ptr[i - 1] == '/'))
            return false;
    }
    return true;
}

/* Fails where a name is too long, or one key's file is in the way of another's folder. */
static int create_at_key(const struct export *export, const char *key)
{
    for (const char *slash = key; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *parent = xstrndup(key, (size_t)(slash - key));

        mkdirat(export->folder, parent, 0700);
    }
    return create_file(export, key);
}

int export_create(struct export *export, json_t *key, json_t *details)
{
    struct session *session = export->session;
    AUTO_FREE char *numbered = xasprintf(INDEX_FOLDER "/%zu", ++export->count);
    const char *path = json_string_value(key);
    int fd = is_plain_path(json_str(key)) ? create_at_key(export, path) : -1;

    if (fd < 0) {
        path = numbered;
        fd = create_file(export, path);
    }
    if (fd < 0)
        return error_errno(&session->error, "cannot create %s/%s", export->path, path);

    json_auto_t *entry = json_pack("{ss sO}", "file", path, "key", key);
    AUTO_BUF line = {0};
    json_object_update_missing(entry, details);
    json_write(&line, entry);
    buf_putc(&line, '\n');
    progress("Exporting key %zu", export->count);
    if (write_bytes(session, export->index, export->path, buf_str(&line)) == 0)
        return fd;
    close(fd);
    return -1;
}

int export_write(struct export *export, json_t *key, json_t *details, struct str bytes)
{
    AUTO_FD fd = export_create(export, key, details);

    return fd < 0 ? -1 : write_bytes(export->session, fd, export->path, bytes);
}

static int begin(struct export *export)
{
    struct session *session = export->session;
    json_auto_t *present = folder_list(export->path, &session->error);

    if (!present || folder_create(export->path, &session->error) < 0)
        return -1;
    if (json_array_size(present)) {
        error_set(&session->error, "%s is not empty", export->path);
        return hint(session, "export into a new folder, so that nothing is overwritten");
    }
    export->folder = open(export->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (export->folder < 0 || mkdirat(export->folder, INDEX_FOLDER, 0700) < 0 ||
        (export->index = create_file(export, UNFINISHED_INDEX)) < 0)
        return error_errno(&session->error, "cannot write to %s", export->path);
    return 0;
}

static int finish(const struct export *export)
{
    if (syncfs(export->folder) < 0 ||
        renameat(export->folder, UNFINISHED_INDEX, export->folder, INDEX_FILE) < 0 ||
        syncfs(export->folder) < 0)
        return error_errno(&export->session->error, "cannot write to %s", export->path);
    return 0;
}

static void export_close(const struct export *export)
{
    close_pointer(&export->folder);
    close_pointer(&export->index);
}

int export_run(struct session *session, const char *kind, page_visitor *visit)
{
    CLEANUP(export_close) struct export export = {session, session->args[1], -1, .index = -1};
    struct remote remote;

    if (remote_open(&remote, session, session->args[0], kind) < 0 || begin(&export) < 0)
        return -1;

    int listed = list_pages(&remote, visit, &export);
    if (remote_settle(&remote) < 0 || listed < 0 || finish(&export) < 0)
        return -1;

    json_auto_t *result = json_pack("{sI}", "exported", (json_int_t) export.count);
    report(session, result, "Exported %zu %s to %s.", export.count,
           export.count == 1 ? "key" : "keys", export.path);
    return 0;
}
