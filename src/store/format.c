#include "store/format.h"

#include "base/embedded.h"

#include <inttypes.h>

const char *format_script(const char *backend, int64_t version)
{
    AUTO_FREE char *path = xasprintf("src/store/%s/format-%" PRId64 ".sql", backend, version);

    return embedded_find(host_files, path).ptr;
}

int format_check(const char *backend, int64_t version, struct error *error)
{
    int64_t present = 0;

    while (format_script(backend, present + 1))
        present++;
    if (version <= present)
        return 0;
    return error_set(error,
                     "it has store format %" PRId64 ", which is newer than this takod's (%" PRId64
                     "); run the version that wrote it, or a later one",
                     version, present);
}
