/*
 * Local files as the artifact of a WorkerBundle, a StaticAssetBundle or a SQLiteMigrationSet.
 * Reading one needs no Host, and gives the `artifact` of a spec; uploading needs Tako's routes.
 */
#pragma once

#include <tako/client.h>

typedef struct tako_artifact tako_artifact;

typedef struct tako_artifact_source {
    unsigned version;
    const char *form;   /**< its Form's URL, which decides the media types */
    const char *folder; /**< where its paths start; no symbolic link may lead out of it */
    /**
     * Its files, ended by NULL. By default they are all those under `folder`, but for names that
     * start with a dot (`.well-known` is taken). For a migration set they are the *.sql files
     * other than down.sql and *.down.sql, with numbers in their natural order.
     */
    const char *const *paths;
    const char *const *excluded; /**< files and folders to leave out, as open() takes them */
    const char *entrypoint;      /**< for a WorkerBundle, the path of its main module */
} tako_artifact_source;

/** Whether the Form at this URL is one of the three. */
TAKO_API bool tako_form_takes_artifact(const char *form);

/**
 * Hash the files and make their manifest. The same paths and bytes give the same one anywhere.
 *
 * @param[out] out release it with tako_artifact_free()
 * @return 0, or TAKO_EINVALID with a message that names the file
 */
TAKO_API int tako_artifact_read(tako_artifact **out, const tako_artifact_source *source,
                                tako_error *error);

/** The value of `artifact` in a spec: {"url", "sha256"}. */
TAKO_API const tako_json *tako_artifact_spec(const tako_artifact *artifact);

/**
 * Send the files and manifests that the Space lacks, several at once. Create the Resources soon
 * after, since the Host drops uploads that nothing comes to hold.
 *
 * @return 0; TAKO_EINVALID if a file has changed since it was read; or as tako_call_run()
 */
TAKO_API int tako_artifact_upload(tako_client *client, const char *space,
                                  const tako_artifact *const *artifacts, size_t count,
                                  tako_error *error);

TAKO_API void tako_artifact_free(tako_artifact *artifact);
