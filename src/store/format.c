#include "store/format.h"

#include "base/embedded.h"
#include "base/json.h"
#include "store/backend.h"

#include <inttypes.h>

const char *format_script(const char *backend, int64_t version)
{
    AUTO_FREE char *path = xasprintf("src/store/%s/format-%" PRId64 ".sql", backend, version);

    return embedded_find(host_files, path).ptr;
}

static int check_version(const char *backend, int64_t version, struct error *error)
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

/* The first name that a line of the script creates with these words, and `found` lacks; or none. */
static struct str first_lacking(const char *script, const char *words, const json_t *found)
{
    for (const char *at = script; (at = strstr(at, words));) {
        at += strlen(words);

        struct str name = {at, strcspn(at, " (\n")};
        if (!json_object_getn(found, name.ptr, name.len))
            return name;
    }
    return (struct str){0};
}

/* More than the format has is no harm: an operator may have added an index. */
static int check_contents(const char *backend, int64_t version, const json_t *found,
                          struct error *error)
{
    static const struct {
        const char *words, *noun;
    } kinds[] = {
        {"\nCREATE TABLE ", "table"},
        {"\nCREATE UNIQUE INDEX ", "index"},
        {"\nCREATE INDEX ", "index"},
    };

    for (int64_t step = 1; step <= version; step++) {
        for (size_t i = 0; i < COUNT(kinds); i++) {
            struct str name = first_lacking(format_script(backend, step), kinds[i].words, found);

            if (name.ptr)
                return error_set(error,
                                 "it lacks the %s %.*s of store format %" PRId64
                                 ". If an earlier build made it, move its Resources with that "
                                 "build's `tako export`; otherwise restore a backup",
                                 kinds[i].noun, (int)name.len, name.ptr, version);
        }
    }
    return 0;
}

int format_check(const char *backend, int64_t version, struct rows names, struct error *error)
{
    json_auto_t *found = json_object();

    while (rows_next(&names)) {
        struct str name = row_view(&names);

        json_object_setn_new_nocheck(found, name.ptr, name.len, json_null());
    }
    rows_close(&names);
    if (txn_has_failed(names.txn))
        return error_set(error, "%s", names.txn->error.message);
    return check_version(backend, version, error) < 0
               ? -1
               : check_contents(backend, version, found, error);
}
