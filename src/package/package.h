/* Form Packages: folders of data that one digest identifies. Nothing is run or fetched. */
#pragma once

#include "package/definition.h"

#define PACKAGE_PROFILE "v1alpha5" /* the only one that is written, or that a Host takes */

/* One that exists has passed every check. That says nothing of its publisher: see trust.h. */
struct package {
    const char *profile; /* "v1alpha1" to "v1alpha5" */
    json_t *index;
    const json_t *form_ref; /* {apiVersion, kind, definitionVersion, schemaDigest} */
    struct definition definition;
    struct buf subject;   /* the canonical index, which is what a publisher signs */
    struct digest digest; /* of `subject` */
    int64_t file_count, payload_bytes;
};

/* Reads and verifies the package in a folder. The error names the folder, the file and the rule. */
struct package *package_load(const char *path, struct error *error);
/* The same from an object of its files' texts by path. */
struct package *package_unpack(const json_t *files, struct error *error);

/* Writes the index for a folder's files, if they verify. The Definition's path is inside it. */
struct package *package_build(const char *path, const char *definition_path, struct error *error);

/* A new object. */
json_t *package_form_ref(const json_t *definition);
/* A new object: the FormRef, the digest, the counts, and where a publisher keeps the package. */
json_t *package_report(const struct package *package);

void package_free(struct package *package);
DEFINE_CLEANUP(struct package, package_free)
#define AUTO_PACKAGE CLEANUP(package_free_pointer) struct package
