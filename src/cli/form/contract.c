#include "cli/form/contract.h"

#include "cli/form/files.h"

static int load_descriptor(struct contract *out, const char *path, struct error *error)
{
    json_auto_t *document = data_read(path, error);

    if (!document)
        return -1;
    if (json_object_get(document, "definitionVersion") || json_object_get(document, "formRef"))
        return error_set(error, "%s is part of a package; give the package's folder", path);
    if (!(out->descriptor = descriptor_new(document, error)))
        return error_prefix(error, "%s", path);
    out->document = document;
    out->version = semver_of_url(str_of(out->descriptor->url), &out->group);
    return 0;
}

int contract_load(struct contract *out, const char *path, struct error *error)
{
    AUTO_FREE char *index = xasprintf("%s/package-index.json", path);
    AUTO_FREE char *inside = xasprintf("%s/" DESCRIPTOR_FILE, path);
    AUTO_FREE char *published = xasprintf("%s/" PUBLISHED_DESCRIPTOR_FILE, path);

    if (!path_exists(index) && !path_exists(inside) && path_exists(published))
        return load_descriptor(out, published, error);
    if (!path_exists(index))
        return load_descriptor(out, is_folder(path) ? inside : path, error);
    if (!(out->package = package_load(path, error)))
        return -1;
    out->document = out->package->definition.document;
    out->group = member_str(out->document, "apiVersion");
    out->version = semver_parse(member_str(out->document, "definitionVersion"));
    if (!out->version.text.ptr)
        return error_set(error, "%s: definitionVersion has a number past 2^53", path);
    return 0;
}

void contract_free(struct contract *contract)
{
    descriptor_free(contract->descriptor);
    package_free(contract->package);
}
