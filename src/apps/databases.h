/*
 * Tenants' SQLite files, by their paths in a data folder, for backups and checks. These block, and
 * are for any process, beside a Host.
 */
#pragma once

#include "base/json.h"

/* An Actor's store is DIR/ACTORS_FOLDER/NAMESPACE_UID/DIGEST_OF_ITS_ID.db. */
#define ACTORS_FOLDER "actors"
/* An empty one, so that a namespace's folder which has been lost is never taken for a new one. */
#define NAMESPACE_MARK "namespace" DB_SUFFIX
/* This and the digest name an empty file beside each store, by which its loss is known. */
#define STORE_WITNESS "made-"

/* Each Resource of the Form has a file from its creation, named so around its UID. */
struct database_kind {
    const char *form, *before, *after;
    const char *if_lost; /* the fault */
};

/* The last has no Form. */
extern const struct database_kind database_kinds[];

bool is_database_name(const char *name);
/* The UID of the Resource that one belongs to, for the caller to free. */
char *database_owner(const char *name);
/* For an Actor's store, once it is durable. */
int database_witness(const char *path, struct error *error);
/* Whether that has a witness: 1, 0, or -1 if the disk cannot tell. */
int database_was_made(const char *path, struct error *error);
/*
 * An object with null under the name of each that is there or has a witness, and the cause under
 * each folder that cannot be read.
 */
json_t *databases_list(const char *folder);

/* For these two, errno is ENOENT if it is not there. */

/* A descriptor of one moment of it, made by way of the path `scratch`. */
int database_copy(const char *folder, const char *name, const char *scratch, struct error *error);
int database_check(const char *folder, const char *name, struct error *error);
