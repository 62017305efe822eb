#include "package/package.h"

#include "package/inventory.h"

#include <fcntl.h>

#define PROFILE_GROUP "packages.forms.takoform.com/"

enum {
    MAX_INDEX_BYTES = 4 * MIB,
    MAX_TOTAL_BYTES = 256 * MIB
};

static const char *const profiles[] = {"v1alpha1", "v1alpha2", "v1alpha3", "v1alpha4", "v1alpha5"};

enum {
    MEDIA_DEFINITION,
    MEDIA_JSON,
    MEDIA_SCHEMA
};

static const struct media {
    const char *type, *extension;
    int max;
} media_types[] = {
    [MEDIA_DEFINITION] = {"application/vnd.takoform.form-definition.v1+json", ".json", 4 * MIB},
    [MEDIA_JSON] = {"application/json", ".json", 16 * MIB},
    [MEDIA_SCHEMA] = {"application/schema+json", ".json", 16 * MIB},
    {"text/markdown", ".md", 64 * MIB},
    {"text/markdown", ".markdown", 64 * MIB},
    {"text/plain", ".txt", 64 * MIB},
};

static bool has_extension(const char *path, const char *ending)
{
    return strlen(path) >= strlen(ending) &&
           strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

/* The row for an entry of the index, whose path has been checked; NULL if there is none. */
static const struct media *media_of(const json_t *file)
{
    for (const struct media *m = media_types; m < media_types + COUNT(media_types); m++)
        if (member_is(file, "mediaType", m->type) &&
            has_extension(json_get_text(file, "path"), m->extension))
            return m;
    return NULL;
}

static double size_of(const json_t *file)
{
    return json_number_value(json_object_get(file, "size"));
}

static const json_t *find_file(const json_t *index, struct str path)
{
    json_t *file;
    size_t i;

    json_array_foreach(json_object_get(index, "files"), i, file)
        if (str_equal(member_str(file, "path"), path))
            return file;
    return NULL;
}

static const char *profile_of(const json_t *index)
{
    const char *version = json_get_text(index, "apiVersion");
    int found = str_index(str_of(version ? after_prefix(version, PROFILE_GROUP) : NULL), profiles,
                          COUNT(profiles));

    return found < 0 ? NULL : profiles[found];
}

/* Order, media types and limits, from the index alone. */
static int check_files(struct package *p, struct error *error)
{
    const char *previous = "";
    json_t *file;
    size_t i;

    json_array_foreach(json_object_get(p->index, "files"), i, file) {
        const char *path = json_get_text(file, "path");

        if (inventory_check_path(member_str(file, "path"), error) < 0)
            return -1;
        if (strcmp(previous, path) >= 0)
            return error_set(error, "%s is listed twice or out of order", path);
        if (streq(path, PACKAGE_INDEX))
            return error_set(error, "the index may not list itself");

        const struct media *media = media_of(file);
        if (!media)
            return error_set(
                error, "%s must be .json, .md, .markdown or .txt, with a mediaType to match", path);
        if ((media == &media_types[MEDIA_DEFINITION]) !=
            member_is(p->index, "definitionPath", path))
            return error_set(
                error,
                "%s: definitionPath, and no other file, must have the Definition's mediaType",
                path);
        if (size_of(file) > media->max)
            return error_set(error, "%s is larger than the limit of %d MiB", path,
                             media->max / MIB);
        if ((p->payload_bytes += (int64_t)size_of(file)) > MAX_TOTAL_BYTES)
            return error_set(error, "the files total more than the limit of %d MiB",
                             MAX_TOTAL_BYTES / MIB);
        p->file_count++;
        previous = path;
    }
    return 0;
}

/* Both lists are sorted, so the first difference names the file. */
static int check_listing(const json_t *files, const struct inventory *inventory,
                         struct error *error)
{
    size_t next = 0;

    for (const struct entry *e = inventory->entries; e < inventory->entries + inventory->count;
         e++) {
        const char *listed = json_get_text(json_array_get(files, next), "path");

        if (streq(e->path, PACKAGE_INDEX))
            continue;
        if (!listed || strcmp(e->path, listed) < 0)
            return error_set(error, "%s is not listed in " PACKAGE_INDEX, e->path);
        if (!streq(e->path, listed))
            break;
        next++;
    }
    if (next < json_array_size(files))
        return error_set(error, "%s is listed but missing",
                         json_get_text(json_array_get(files, next), "path"));
    return 0;
}

json_t *package_form_ref(const json_t *definition)
{
    return json_pack("{sO? sO? sO? ss}", "apiVersion", json_object_get(definition, "apiVersion"),
                     "kind", json_object_get(definition, "kind"), "definitionVersion",
                     json_object_get(definition, "definitionVersion"), "schemaDigest",
                     digest_json(definition).text);
}

static int check_definition(struct package *p, struct error *error)
{
    json_auto_t *actual = package_form_ref(p->definition.document);
    const char *key;
    json_t *value;

    if (definition_check(&p->definition, p->profile, error) < 0)
        return -1;
    json_object_foreach(actual, key, value)
        if (!json_same(value, json_object_get(p->form_ref, key)))
            return error_set(error, "its %s is %.400s, but the index's formRef has %.400s", key,
                             json_string_value(value), member_str(p->form_ref, key).ptr);
    for (size_t i = 0; i < p->definition.fixture_count; i++) {
        const struct fixture *f = &p->definition.fixtures[i];

        if (media_of(find_file(p->index, f->path)) != &media_types[MEDIA_JSON])
            return error_set(error,
                             "the fixture %s needs %.300s in the package, as application/json",
                             f->name, f->path.ptr);
    }
    return 0;
}

/*
 * Jansson frees an object's values in the order of their hashes. For a large one, that takes twice
 * as long as this way, in the order in which they lie in memory. No part of it may be shared.
 */
static void drop_members(json_t *value)
{
    json_t *child;
    size_t i;

    json_array_foreach(value, i, child)
        drop_members(child);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        drop_members(json_object_iter_value(at));
        json_object_iter_set_new(value, at, json_null());
    }
}

static int check_content(struct package *p, const json_t *file, struct str content,
                         struct error *error)
{
    const struct media *media = media_of(file);

    if ((double)content.len != size_of(file) ||
        !member_is(file, "digest", digest_bytes(content).text))
        return error_set(error, "its size or digest differs from the index's");
    if (media > &media_types[MEDIA_SCHEMA]) {
        if (memchr(content.ptr, 0, content.len) || !is_utf8(content))
            return error_set(error, "text must be UTF-8 without NUL");
        return 0;
    }

    json_auto_t *value = document_parse(content, error);
    if (!value)
        return -1;
    if (media == &media_types[MEDIA_DEFINITION]) {
        p->definition.document = TAKE(value);
        return check_definition(p, error);
    }

    int result =
        definition_check_payload(&p->definition, json_get_text(file, "path"), value, error);
    drop_members(value);
    return result;
}

static int check_payload(struct package *p, const struct inventory *inventory, const json_t *file,
                         struct buf *content, struct error *error)
{
    const struct entry *entry = inventory_find(inventory, json_get_text(file, "path"));

    if (inventory_read(content, inventory, entry, (size_t)media_of(file)->max, error) < 0)
        return -1;
    return check_content(p, file, buf_str(content), error) < 0
               ? error_prefix(error, "%s", entry->path)
               : 0;
}

/* The Definition goes first, so that only one other file is in memory at a time. */
static int verify(struct package *p, const struct inventory *inventory, struct error *error)
{
    const json_t *files = json_object_get(p->index, "files");
    const json_t *definition = find_file(p->index, member_str(p->index, "definitionPath"));
    AUTO_BUF content = {0};
    json_t *file;
    size_t i;

    p->form_ref = json_object_get(p->index, "formRef");
    if (!definition)
        return error_set(error, PACKAGE_INDEX ": definitionPath names no listed file");
    if (check_listing(files, inventory, error) < 0 ||
        check_payload(p, inventory, definition, &content, error) < 0)
        return -1;
    json_array_foreach(files, i, file)
        if (file != definition && check_payload(p, inventory, file, &content, error) < 0)
            return -1;
    json_write_canonical(&p->subject, p->index);
    p->digest = digest_bytes(buf_str(&p->subject));
    return 0;
}

static json_t *read_json(const struct inventory *inventory, const char *path, size_t max,
                         struct error *error)
{
    const struct entry *entry = inventory_find(inventory, path);
    AUTO_BUF text = {0};

    if (!entry) {
        error_set(error, "there is no %s", path);
        return NULL;
    }
    if (inventory_read(&text, inventory, entry, max, error) < 0)
        return NULL;

    json_t *value = document_parse(buf_str(&text), error);
    if (!value)
        error_prefix(error, "%s", path);
    return value;
}

static int load(struct package *p, const struct inventory *inventory, struct error *error)
{
    if (!(p->index = read_json(inventory, PACKAGE_INDEX, MAX_INDEX_BYTES, error)))
        return -1;
    if (!(p->profile = profile_of(p->index)))
        return error_set(error, PACKAGE_INDEX ": /apiVersion must be " PROFILE_GROUP PACKAGE_PROFILE
                                              " or a predecessor");
    if (shape_check("index", p->index, error) < 0 || check_files(p, error) < 0)
        return error_prefix(error, PACKAGE_INDEX);
    return verify(p, inventory, error);
}

static const char *media_type_for(const char *path, const char *definition_path)
{
    if (streq(path, definition_path))
        return media_types[MEDIA_DEFINITION].type;
    if (has_extension(path, ".schema.json"))
        return media_types[MEDIA_SCHEMA].type;
    for (size_t i = MEDIA_JSON; i < COUNT(media_types); i++)
        if (has_extension(path, media_types[i].extension))
            return media_types[i].type;
    return "";
}

static int make_index(struct package *p, const struct inventory *inventory,
                      const char *definition_path, struct error *error)
{
    json_auto_t *definition =
        read_json(inventory, definition_path, (size_t)media_types[MEDIA_DEFINITION].max, error);
    json_auto_t *files = json_array();
    AUTO_BUF content = {0};
    json_t *file;
    size_t i;

    if (!definition)
        return -1;
    if (strchr(json_get_text(definition, "apiVersion") ?: "", '/'))
        return error_set(error,
                         "%s: a group with a version belongs to a predecessor profile, which is "
                         "verified but never written",
                         definition_path);
    for (const struct entry *e = inventory->entries; e < inventory->entries + inventory->count; e++)
        if (!streq(e->path, PACKAGE_INDEX))
            json_array_append_new(files, json_pack("{ss ss sI}", "path", e->path, "mediaType",
                                                   media_type_for(e->path, definition_path), "size",
                                                   (json_int_t)e->status.st_size));
    p->profile = PACKAGE_PROFILE;
    p->index = json_pack("{ss ss so ss sO}", "apiVersion", PROFILE_GROUP PACKAGE_PROFILE, "kind",
                         "FormPackage", "formRef", package_form_ref(definition), "definitionPath",
                         definition_path, "files", files);
    if (check_files(p, error) < 0)
        return -1;
    json_array_foreach(files, i, file) {
        if (inventory_read(&content, inventory,
                           inventory_find(inventory, json_get_text(file, "path")),
                           (size_t)media_of(file)->max, error) < 0)
            return -1;
        json_object_set_new(file, "digest", json_string(digest_bytes(buf_str(&content)).text));
    }
    return 0;
}

static int build(struct package *p, const char *path, const char *definition_path,
                 struct error *error)
{
    AUTO_INVENTORY(inventory);
    AUTO_FREE char *index_path = xasprintf("%s/" PACKAGE_INDEX, path);

    if (inventory_take(&inventory, path, error) < 0 ||
        make_index(p, &inventory, definition_path, error) < 0 || verify(p, &inventory, error) < 0 ||
        shape_check("index", p->index, error) < 0)
        return -1;
    if (file_replace_json(index_path, p->index, error) < 0)
        return -1;
    /* Whoever may read the Definition may read the index. */
    if (fchmodat(inventory.root, PACKAGE_INDEX,
                 inventory_find(&inventory, definition_path)->status.st_mode & 0666, 0) < 0)
        return error_errno(error, "cannot set the mode of " PACKAGE_INDEX);
    return 0;
}

static struct package *finish(struct package *package, int status, const char *path,
                              struct error *error)
{
    if (status == 0)
        return package;
    error_prefix(error, "%s", path);
    package_free(package);
    return NULL;
}

struct package *package_load(const char *path, struct error *error)
{
    struct package *package = xcalloc(1, sizeof *package);
    AUTO_INVENTORY(inventory);
    int taken = inventory_take(&inventory, path, error);

    return finish(package, taken < 0 ? -1 : load(package, &inventory, error), path, error);
}

struct package *package_unpack(const json_t *files, struct error *error)
{
    struct package *package = xcalloc(1, sizeof *package);
    AUTO_INVENTORY(inventory);
    int taken = inventory_unpack(&inventory, files, error);

    return finish(package, taken < 0 ? -1 : load(package, &inventory, error), "/files", error);
}

struct package *package_build(const char *path, const char *definition_path, struct error *error)
{
    struct package *package = xcalloc(1, sizeof *package);

    return finish(package, build(package, path, definition_path, error), path, error);
}

static void put_base32(struct buf *out, const char *text)
{
    for (unsigned bits = 0, count = 0; *text || count;) {
        if (count < 5 && *text) {
            bits = bits << 8 | (unsigned char)*text++;
            count += 8;
        }
        buf_putc(out, "abcdefghijklmnopqrstuvwxyz234567"[(bits << 5 >> count) & 31]);
        count -= count < 5 ? count : 5;
    }
}

json_t *package_report(const struct package *package)
{
    const char *version = json_get_text(package->index, "packageVersion");
    const char *kind = json_get_text(package->form_ref, "kind");
    AUTO_FREE char *line = xasprintf("%s/%s", json_get_text(package->form_ref, "apiVersion"), kind);
    AUTO_FREE char *release =
        version ? xstrdup(version) : xasprintf("sha256-%s", strchr(package->digest.text, ':') + 1);
    AUTO_BUF id = {0};

    buf_puts(&id, "k-");
    put_base32(&id, strcmp(package->profile, "v1alpha4") >= 0 ? line : kind);
    return json_pack("{sO ss sO sI sI ss so so}", "formRef", package->form_ref, "packageDigest",
                     package->digest.text, "profile", json_object_get(package->index, "apiVersion"),
                     "fileCount", (json_int_t)package->file_count, "payloadBytes",
                     (json_int_t)package->payload_bytes, "releaseId", id.ptr, "directory",
                     json_sprintf("forms/releases/%s/%s", id.ptr, release), "tag",
                     json_sprintf("forms/%s/%s%s", id.ptr, version ? "v" : "", release));
}

void package_free(struct package *package)
{
    if (!package)
        return;
    json_decref(package->index);
    definition_free(&package->definition);
    buf_free(&package->subject);
    free(package);
}
