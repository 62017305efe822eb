/* A manifest: the documents in some files, each of which names one Resource. */
#pragma once

#include "base/yaml.h"
#include "cli/session.h"

struct document {
    const char *form, *space, *name;
    const char *offering; /* NULL if it names none */
    json_t *spec;
    json_t *sources;         /* as in cli/private.h, with absolute paths; NULL for none */
    tako_artifact *artifact; /* the local files that its spec stands for, or NULL */

    /* Where it was written. */
    const struct manifest_file *file; /* NULL for none */
    size_t index;
    int64_t element; /* its place in a list of documents, or -1 */

    /* For a document that tako itself has made. */
    const char *origin; /* the pointer, in `file`, of what its spec was made from */
    const char *label;  /* what its faults call it, where the name is a hash; or NULL */
    unsigned stage;     /* it waits for all lower ones to succeed */
    bool is_doomed;     /* it names a Resource to delete */
};

struct manifest_file {
    SLIST_ENTRY(manifest_file) link;
    const char *name;   /* for messages */
    const char *folder; /* absolute; where the paths in it start */
    struct yaml *yaml;
};

struct manifest {
    struct session *session;
    SLIST_HEAD(, manifest_file) files;
    struct document *documents;
    size_t count;
    json_t *indexes; /* of the documents, by resource_key() */
    const char *id;  /* what tells it from others between runs; NULL for a pipe without --id */
    size_t fault_count;
};

#define AUTO_MANIFEST CLEANUP(manifest_free) struct manifest

#define FLAGS_MANIFEST                                                                             \
    {"file", 'f', "PATH", "a manifest file, a folder of them, or - for stdin", true},              \
    {                                                                                              \
        "id", 0, "NAME", "know the manifest by this name between runs, not by its path", false     \
    }

/* Reads what FLAGS_MANIFEST name, and reports its faults. Needs session_connect() first. */
int manifest_read(struct manifest *manifest, struct session *session);
void manifest_free(struct manifest *manifest);

/* Adds the documents of a parsed file, and reports their faults. */
void manifest_add(struct manifest *manifest, const struct manifest_file *file);
/* Adds one whose name is new, and takes over its `artifact`. */
void manifest_append(struct manifest *manifest, const struct document *document);

/* artifacts.c. Turns each `artifact: {folder}` into {url, sha256}, and reports the faults. */
void manifest_read_artifacts(struct manifest *manifest);

/* "SPACE/NAME", which no other pair of names gives. */
struct resource_key {
    char text[2 * NAME_MAX_BYTES + 2];
};

struct resource_key resource_key(const char *space, const char *name);

/*
 * Prints a fault, unless many already were, and counts it. `pointer` is into the document. Without
 * a document the text stands alone. Returns -1.
 */
int manifest_fault(struct manifest *manifest, const struct document *document, const char *pointer,
                   const char *format, ...) PRINTF(4, 5);
/* 0 without faults; otherwise -1, with the session's error set. */
int manifest_verdict(struct manifest *manifest);
