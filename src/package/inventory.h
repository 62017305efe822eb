/* The files of a package's folder, listed and read without ever following a link. */
#pragma once

#include "base/file.h"

#include <sys/stat.h>

#define PACKAGE_INDEX "package-index.json"

struct entry {
    char *path;
    struct stat status;
    struct str content; /* only from inventory_unpack() */
};

struct inventory {
    int root;
    struct entry *entries; /* by path */
    size_t count;
};

#define AUTO_INVENTORY(name) CLEANUP(inventory_free) struct inventory name = {.root = -1}

/* Refuses a path that is not relative, canonical and portable. */
int inventory_check_path(struct str path, struct error *error);

/* Refuses by name all but plain files without an execute bit. Empty folders don't count. */
int inventory_take(struct inventory *out, const char *path, struct error *error);
/* The same for files that were sent: an object of their texts by path, which it borrows. */
int inventory_unpack(struct inventory *out, const json_t *files, struct error *error);
/* A new object of that kind. */
json_t *inventory_pack(const struct inventory *inventory, size_t max, struct error *error);
const struct entry *inventory_find(const struct inventory *inventory, const char *path);
/* Replaces what `out` holds. Refuses a file that is no longer as it was listed. */
int inventory_read(struct buf *out, const struct inventory *inventory, const struct entry *entry,
                   size_t max, struct error *error);
void inventory_free(struct inventory *inventory);
