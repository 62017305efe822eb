/* What the parts behind tako/artifact.h share. */
#pragma once

#include "base/sha256.h"
#include "client/client.h"
#include "wire/artifact.h"

struct tako_artifact {
    enum artifact_kind kind;
    json_t *origins; /* by SHA-256, the real path of a file that has those bytes; null for `main` */
    struct buf main, manifest;
    json_t *files; /* as in the manifest */
    json_t *spec;
};

DEFINE_CLEANUP(tako_artifact, tako_artifact_free)

/* A WorkerBundle of a new main module and of `held`, another's `observed.files` in the Space. */
tako_artifact *artifact_around(const json_t *held, const char *entrypoint, struct str source);

/* Whether its first files have the `path` and `sha256` of `entries`, in their order. */
bool artifact_starts_with(const tako_artifact *artifact, const json_t *entries);

/* Appends a file as an artifact of that kind holds it. */
int artifact_file_read(struct buf *out, enum artifact_kind kind, const char *path,
                       struct error *error);

/* artifact_files.c. The real path of each file by its path in the artifact, in order. */
json_t *artifact_files(const tako_artifact_source *source, enum artifact_kind kind,
                       struct error *error);

/* media_types.c. By the extension. */
const char *media_type_of_asset(const char *path);
const char *media_type_of_module(const char *path);

/* artifact_hazards.c. Refuses a secret among assets, and a migration that would undo itself. */
int artifact_check_file(enum artifact_kind kind, const char *folder, const char *path,
                        struct str content, struct error *error);
