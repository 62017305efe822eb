/* A local folder where a spec has its artifact: {folder: PATH, entrypoint: PATH}. */
#include "base/file.h"
#include "cli/manifest/manifest.h"

/* The manifest's own files and those of its secrets, and then NULL. */
static const char **private_paths(const struct manifest *manifest)
{
    const struct manifest_file *file;
    AUTO_BUF paths = {0};
    const char *name, *path;
    json_t *source;

    SLIST_FOREACH(file, &manifest->files, link)
        buf_add(&paths, &file->name, sizeof path);
    for (size_t i = 0; i < manifest->count; i++)
        json_object_foreach(manifest->documents[i].sources, name, source)
            if ((path = json_get_text(source, "file")))
                buf_add(&paths, &path, sizeof path);
    buf_add(&paths, &(const char *){NULL}, sizeof path);
    return (const char **)TAKE(paths.ptr);
}

static void read_artifact(struct manifest *manifest, struct document *document, const json_t *given,
                          const char *const *excluded)
{
    const char *folder = json_get_text(given, "folder");
    tako_artifact_source source = {TAKO_INIT, .form = document->form,
                                   .entrypoint = json_get_text(given, "entrypoint")};
    tako_error error;

    if (!folder || !*folder || json_object_size(given) != (source.entrypoint ? 2 : 1)) {
        manifest_fault(manifest, document, "/spec/artifact",
                       "a local artifact is {folder: PATH}, with `entrypoint: PATH` for a "
                       "WorkerBundle");
        return;
    }

    AUTO_FREE char *path = path_from(document->file->folder, folder);

    source.folder = path;
    source.excluded = excluded;
    if (tako_artifact_read(&document->artifact, &source, &error) < 0)
        manifest_fault(manifest, document, "/spec/artifact/folder", "%s", error.message);
    else
        json_object_set(document->spec, "artifact",
                        (json_t *)tako_artifact_spec(document->artifact));
}

void manifest_read_artifacts(struct manifest *manifest)
{
    AUTO_FREE const char **excluded = private_paths(manifest);

    for (size_t i = 0; i < manifest->count; i++) {
        struct document *document = &manifest->documents[i];
        const json_t *given = json_object_get(document->spec, "artifact");

        if (json_object_get(given, "folder") && tako_form_takes_artifact(document->form))
            read_artifact(manifest, document, given, excluded);
    }
}
