/* Certificates, found by the DNS names in them. A zeroed shelf is empty. */
#pragma once

#include "base/index.h"
#include "net/credential.h"

#include <stdint.h>

struct shelf {
    struct index names, files;
    uint64_t stamp; /* differs between shelves that cover other names */
};

/* Unless it is not valid now. Of two for one name, the one that lasts longer counts. */
void shelf_add(struct shelf *shelf, struct credential *credential);
/* Logs each file that is at fault, and adds what `previous` had from it instead. */
void shelf_read_folder(struct shelf *shelf, const char *folder, const struct shelf *previous);
/* Lends a valid one for a name in lower case, or for its wildcard; or returns NULL. */
struct credential *shelf_find(const struct shelf *shelf, const char *hostname);
void shelf_free(struct shelf *shelf);
