#include "cli/form/line.h"

#include "cli/form/files.h"
#include "cli/output.h"

char *line_package_id(const struct contract *package)
{
    return xasprintf("%s/%s@%s", package->group.ptr, json_get_text(package->document, "kind"),
                     package->version.text.ptr);
}

char *line_part_id(const char *url, const char *name)
{
    return xasprintf("%s%s%s", url, url[strlen(url) - 1] == '/' ? "" : "/", name);
}

/* The version in `id`, if that names a package or a published descriptor in the line of `own`. */
static struct semver version_in_line(const char *id, const struct contract *own)
{
    if (own->package) {
        AUTO_FREE char *prefix = line_package_id(own);

        prefix[strlen(prefix) - own->version.text.len] = '\0';
        const char *rest = after_prefix(id, prefix);
        return rest ? semver_parse(str_of(rest)) : (struct semver){0};
    }

    const char *name = basename(id);
    struct str line;
    struct semver version = semver_of_url((struct str){id, (size_t)(name - id)}, &line);
    return streq(name, PUBLISHED_DESCRIPTOR_FILE) && str_equal(line, own->group)
               ? version
               : (struct semver){0};
}

/* The entry for the nearest version of the line that is below (-1) or above (1). */
static const json_t *neighbour(const struct book *ledger, const struct contract *own, int side)
{
    const json_t *nearest = NULL;
    struct semver best = {0};
    const char *id;
    json_t *entry;

    json_object_foreach(ledger->entries, id, entry) {
        struct semver version = version_in_line(id, own);

        if (!version.text.ptr || (semver_compare(&version, &own->version) > 0) != (side > 0))
            continue;
        if (!nearest || semver_compare(&version, &best) * side < 0) {
            nearest = entry;
            best = version;
        }
    }
    return nearest;
}

static int load_entry(struct contract *out, const struct book *ledger, const json_t *entry)
{
    AUTO_FREE char *path = xasprintf("%s/%s", ledger->root, json_get_text(entry, "public"));

    return contract_load(out, path, &ledger->session->error);
}

static int check_step(struct session *session, const struct contract *old,
                      const struct contract *new)
{
    json_auto_t *result = NULL;

    if (contract_check_step(&result, session, old, new) == 0)
        return 0;
    if (session->format == FORMAT_TABLE)
        reasons_print(result);
    else if (result)
        print_data(session->format, result);
    return -1;
}

int line_check_after(struct contract *old, const struct book *ledger, const json_t *entry,
                     const struct contract *own)
{
    return load_entry(old, ledger, entry) < 0 ? -1 : check_step(ledger->session, old, own);
}

/* A fix to an old line has a later version above it, which must still follow from it. */
int line_check(struct contract *below, const struct book *ledger, const struct contract *own)
{
    const json_t *earlier = neighbour(ledger, own, -1), *later = neighbour(ledger, own, 1);
    struct session *session = ledger->session;
    AUTO_CONTRACT above = {0};

    if (earlier && line_check_after(below, ledger, earlier, own) < 0)
        return -1;
    if (later && (load_entry(&above, ledger, later) < 0 || check_step(session, own, &above) < 0)) {
        error_prefix(&session->error, "the later version would not follow from this one");
        return hint(session, "publish this change above the latest version");
    }
    return 0;
}
