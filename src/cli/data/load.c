/* Reading a folder, exported or not. The index describes files, but never says what to open. */
#include "base/file.h"
#include "cli/data/data.h"
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

struct load {
    struct remote remote;
    file_loader *load;
    json_t *index; /* by file */
    size_t loaded, skipped;
};

static int parse_index(json_t *index, struct str text, const char *path, struct error *error)
{
    size_t at = after_prefix(text.ptr, BOM) ? strlen(BOM) : 0;

    for (size_t number = 1; at < text.len; number++) {
        const char *end = memchr(text.ptr + at, '\n', text.len - at);
        struct str line = {text.ptr + at, end ? (size_t)(end - text.ptr) - at : text.len - at};

        at += line.len + 1;
        if (strspn(line.ptr, " \t\r") >= line.len)
            continue;

        json_auto_t *entry = json_parse(line, 0, error);
        const char *file = json_get_text(entry, "file");
        if (!file || !json_is_string(json_object_get(entry, "key")))
            return error_set(error, "%s:%zu: a line must be a JSON object with `file` and `key`",
                             path, number);
        json_object_set(index, file, entry);
    }
    return 0;
}

static int read_index(struct session *session, json_t *index, const char *folder)
{
    AUTO_FREE char *marker = xasprintf("%s/" INDEX_FOLDER, folder);
    AUTO_FREE char *path = xasprintf("%s/" INDEX_FILE, folder);
    AUTO_BUF text = {0};

    if (access(marker, F_OK) < 0)
        return 0;
    if (file_read(&text, path, SIZE_MAX / 2, &session->error) < 0)
        return errno == ENOENT ? hint(session, "the export did not finish; make it again") : -1;
    return parse_index(index, buf_str(&text), path, &session->error);
}

static int skip(struct load *load, const FTSENT *file, const char *why)
{
    note(STYLE_YELLOW, "Skipped %s, which is %s.", file->fts_path, why);
    load->skipped++;
    return 0;
}

static int load_file(struct load *load, const FTSENT *file, const char *name)
{
    struct session *session = load->remote.session;
    json_auto_t *entry = json_incref(json_object_get(load->index, name));

    if (!entry && after_prefix(name, INDEX_FOLDER "/"))
        return streq(name, INDEX_FILE) ? 0 : skip(load, file, "not in the index");
    if (!entry && !(entry = json_pack("{ss}", "key", name)))
        return error_set(&session->error, "%s cannot be a key, since it is not UTF-8", name);

    AUTO_FD fd = open(file->fts_path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(&session->error, "cannot read %s", file->fts_path);
    progress("Loading key %zu", load->loaded + 1);

    int result = load->load(&load->remote, entry, fd, file->fts_path);
    if (result > 0)
        return skip(load, file, "past its expiry");
    load->loaded++;
    return result;
}

static int visit(struct load *load, FTS *walk, FTSENT *file, const char *root)
{
    const char *name = file->fts_path + strlen(root);

    if (file->fts_info == FTS_DNR || file->fts_info == FTS_ERR || file->fts_info == FTS_NS) {
        errno = file->fts_errno;
        return error_errno(&load->remote.session->error, "cannot read %s", file->fts_path);
    }
    if (file->fts_level == 0 || file->fts_info == FTS_DP)
        return 0;
    if (file->fts_name[0] == '.' && !streq(name, INDEX_FOLDER)) {
        fts_set(walk, file, FTS_SKIP);
        return skip(load, file, "hidden");
    }
    if (file->fts_info == FTS_F)
        return load_file(load, file, name);
    return file->fts_info == FTS_D ? 0 : skip(load, file, "a link or a special file");
}

static int walk_folder(struct load *load, const char *folder)
{
    AUTO_FREE char *root = xasprintf("%s/", folder);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    FTSENT *file;
    int result = 0;

    if (!walk)
        return error_errno(&load->remote.session->error, "cannot read %s", folder);
    while (result == 0 && (file = fts_read(walk)))
        result = visit(load, walk, file, root);
    if (result == 0 && errno)
        result = error_errno(&load->remote.session->error, "cannot read %s", folder);
    fts_close(walk);
    return remote_settle(&load->remote) < 0 ? -1 : result;
}

int load_run(struct session *session, const char *kind, file_loader *load_one)
{
    const char *folder = session->args[1];
    json_auto_t *index = json_object();
    struct load load = {.load = load_one, .index = index};

    if (!*folder)
        return error_set(&session->error, "DIR is empty");
    if (remote_open(&load.remote, session, session->args[0], kind) < 0 ||
        read_index(session, index, folder) < 0 || walk_folder(&load, folder) < 0)
        return -1;

    json_auto_t *result = json_pack("{sI sI}", "loaded", (json_int_t)load.loaded, "skipped",
                                    (json_int_t)load.skipped);
    report(session, result, "Loaded %zu %s into %s.", load.loaded,
           load.loaded == 1 ? "key" : "keys", load.remote.name);
    return 0;
}
