/* What a Host and a client agree on about artifacts: the files of a bundle or a migration set. */
#pragma once

#include "base/buf.h"

enum artifact_kind {
    ARTIFACT_MODULES,
    ARTIFACT_ASSETS,
    ARTIFACT_MIGRATIONS
};

enum {
    ARTIFACT_MAX_FILES = 512,
    ARTIFACT_MAX_PATH_BYTES = 1024,
    ARTIFACT_MAX_MANIFEST_BYTES = 1 << 20,
    ARTIFACT_MAX_FILE_BYTES = 16 << 20,
    ARTIFACT_MAX_TOTAL_BYTES = 128 << 20,
};

/* With a SHA-256 after it, this stands for uploaded bytes. It is never fetched. */
#define UPLOAD_URL "https://uploads.tako.invalid/"

#define MEDIA_MODULE "application/javascript+module"
#define MEDIA_TEXT "text/plain"
#define MEDIA_BYTES "application/octet-stream"
#define MEDIA_WASM "application/wasm"
#define MEDIA_SOURCE_MAP "application/source-map+json"
#define MEDIA_SQL "application/sql"

#define ARTIFACT_PATH_RULE                                                                         \
    "a relative path of at most 1024 bytes of UTF-8, without a backslash, '?', '#', a control "    \
    "character, or an empty, '.' or '..' segment"

bool is_artifact_path(struct str path);

/* specifier.c: appends the path that an import names. False if ModuleWorker does not allow it. */
bool module_resolve(struct buf *out, const char *importer, struct str specifier);
