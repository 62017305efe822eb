#include "takod/gaps.h"

#include "apps/databases.h"
#include "base/file.h"
#include "base/uri.h"
#include "store/records.h"
#include "takod/maintenance.h"

#define LACKS "backup lacks"

/* Encoded, since a path need not be UTF-8, and the store's text must. */
void gaps_add(const char *subject, const char *fault, void *context)
{
    struct gaps *gaps = context;

    print_fault(subject, fault, &gaps->count);
    uri_encode(&gaps->names, str_of(subject));
    buf_putc(&gaps->names, ' ');
}

void gaps_record(const struct gaps *gaps, struct txn *txn)
{
    store_put_meta(txn, LACKS, buf_str(&gaps->names).ptr);
}

/* The store lists all other files, so their loss shows by itself. */
static int witness_if_actor(const char *folder, const char *name, struct error *error)
{
    if (!after_prefix(name, ACTORS_FOLDER "/") || !is_database_name(name))
        return 0;

    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_FREE char *parent = folder_of(path);
    if (folder_create(parent, error) < 0 || database_witness(path, error) < 0)
        return -1;
    return folder_sync(parent, error);
}

int gaps_restore(struct txn *archive, const char *folder, struct buf *report, struct error *error)
{
    AUTO_FREE char *names = xstrdup(store_get_meta(archive, LACKS) ?: "");

    if (*names)
        buf_puts(report, "The backup is incomplete. It lacks:\n");
    for (char *rest = names, *encoded; (encoded = strsep(&rest, " ")) && *encoded;) {
        AUTO_BUF name = {0};

        uri_decode(&name, str_of(encoded));
        buf_printf(report, "  %s\n", buf_str(&name).ptr);
        if (witness_if_actor(folder, buf_str(&name).ptr, error) < 0)
            return -1;
    }
    return 0;
}
