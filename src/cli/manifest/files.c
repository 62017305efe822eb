/* From paths to parsed files. */
#include "base/file.h"
#include "cli/input.h"
#include "cli/manifest/manifest.h"

#include <dirent.h>
#include <sys/stat.h>

enum {
    MAX_FILE_BYTES = 256 << 20
};

/* Through a link to the file, the paths in it start beside the link. */
static const char *start_of_paths(struct session *session, const char *path, bool is_pipe)
{
    AUTO_FREE char *folder = folder_of(is_pipe ? "." : path);
    AUTO_FREE char *real = realpath(folder, NULL);

    return session_keep(session, real ? real : ".");
}

static void read_file(struct manifest *manifest, const char *path, bool is_pipe)
{
    struct session *session = manifest->session;
    AUTO_BUF text = {0};
    struct error error;
    struct yaml *yaml;

    if (file_or_stdin_read(&text, &path, MAX_FILE_BYTES, &error) < 0 ||
        !(yaml = yaml_parse(buf_str(&text), path, &error))) {
        manifest_fault(manifest, NULL, NULL, "%s", error.message);
        return;
    }

    struct manifest_file *file = xmalloc(sizeof *file);

    *file = (struct manifest_file){.name = session_keep(session, path),
                                   .folder = start_of_paths(session, path, is_pipe),
                                   .yaml = yaml};
    SLIST_INSERT_HEAD(&manifest->files, file, link);
    manifest_add(manifest, file);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Returns how many files it found. Links to folders are not followed, since they may go round. */
static size_t read_folder(struct manifest *manifest, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    size_t found = 0;

    if (count < 0)
        manifest_fault(manifest, NULL, NULL, "cannot read %s: %m", folder);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", folder, slash, entries[i]->d_name);
        struct stat status;

        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            found += read_folder(manifest, path);
        } else if (glob_matches("*.@(yaml|yml|json)", path)) {
            read_file(manifest, path, false);
            found++;
        }
        free(entries[i]);
    }
    free(entries);
    return found;
}

/* Reads one path, and returns its lasting name for the caller to free; NULL if it has none. */
static char *read_path(struct manifest *manifest, const char *path)
{
    char *real = streq(path, "-") ? NULL : realpath(path, NULL);
    struct stat status;

    if (real && is_folder(real)) {
        if (read_folder(manifest, path) == 0)
            manifest_fault(manifest, NULL, NULL, "%s holds no .yaml, .yml or .json file", path);
        return real;
    }

    bool is_pipe = !real || stat(real, &status) < 0 || !S_ISREG(status.st_mode);

    read_file(manifest, path, is_pipe);
    if (is_pipe)
        free(TAKE(real));
    return real;
}

int manifest_read(struct manifest *manifest, struct session *session)
{
    const json_t *paths = flag_values(session, "file");
    const char *id = flag_value(session, "id");
    json_auto_t *names = json_object();
    AUTO_BUF joined = {0};
    json_t *path;
    size_t i;

    *manifest = (struct manifest){.session = session, .indexes = json_object()};
    if (!paths) {
        error_set(&session->error, "no manifest is given");
        return hint(session, "`tako %s -f PATH` takes a file, a folder, or - for stdin",
                    session->command->name);
    }
    if (id && !is_name(str_of(id)))
        return error_set(&session->error, "--id must be " NAME_RULE);
    json_array_foreach(paths, i, path) {
        AUTO_FREE char *real = read_path(manifest, json_string_value(path));

        if (real)
            json_object_set_nocheck(names, real, json_null());
    }
    /* The canonical form sorts, so the order of the flags does not count. */
    json_write_canonical(&joined, names);
    if (id || json_object_size(names) == json_array_size(paths))
        manifest->id = session_keep(session, id ? id : joined.ptr);
    return manifest_verdict(manifest);
}

void manifest_free(struct manifest *manifest)
{
    for (struct manifest_file *file; (file = SLIST_FIRST(&manifest->files)); free(file)) {
        SLIST_REMOVE_HEAD(&manifest->files, link);
        yaml_free(file->yaml);
    }
    for (size_t i = 0; i < manifest->count; i++)
        tako_artifact_free(manifest->documents[i].artifact);
    free(manifest->documents);
    json_decref(manifest->indexes);
}
