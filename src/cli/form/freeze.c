/* Checking a freeze manifest: its files, what those lead to, and the commit that added it. */
#include "base/uri.h"
#include "cli/form/book.h"
#include "cli/form/files.h"
#include "cli/form/history.h"
#include "cli/form/markdown.h"

struct freeze {
    struct book *manifest;
    json_t *digests; /* of all that it covers, by path */
};

/* Where a path leads from a file's absolute path, by its words alone; to be freed. */
static char *follow(const char *from, const char *path)
{
    AUTO_FREE char *parts = xstrdup(path);
    AUTO_BUF out = {0};

    if (!*path)
        return xstrdup(from);
    buf_add(&out, from, *path == '/' || !*from ? 0 : (size_t)(strrchr(from, '/') - from));
    for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
        if (streq(part, ".."))
            buf_truncate(&out, out.len ? (size_t)(strrchr(out.ptr, '/') - out.ptr) : 0);
        else if (*part && !streq(part, "."))
            buf_printf(&out, "/%s", part);
    }
    return buf_take(&out);
}

/* The document that a $ref leads to from the schema with that $id; to be freed. */
static char *resolve(const char *id, const char *reference)
{
    const char *authority = strstr(id, "://"),
               *from = authority ? strchrnul(authority + 3, '/') : "";
    AUTO_FREE char *target = xstrndup(reference, strcspn(reference, "#?"));
    struct uri uri;

    if (!*target || !authority || uri_parse(&uri, str_of(target)))
        return xstrdup(*target ? target : id);

    AUTO_FREE char *path = follow(from, target);
    return xasprintf("%.*s%s", (int)(from - id), id, path);
}

/* Frozen prose may not lean on prose that can change in its top folder. Decisions are history. */
static void check_links(struct freeze *freeze, const char *path, struct str markdown)
{
    json_auto_t *links = markdown_links(markdown);
    const char *root = streq(freeze->manifest->root, "/") ? "" : freeze->manifest->root;
    size_t top = strchr(path, '/') ? strcspn(path, "/") + 1 : 0, i;
    AUTO_FREE char *from = xasprintf("%s/%s", root, path);
    json_t *link;

    json_array_foreach(links, i, link) {
        const char *href = json_string_value(link);
        AUTO_BUF decoded = {0};

        if (href[strcspn(href, ":/?#")] == ':' || after_prefix(href, "//"))
            continue;
        uri_decode(&decoded, (struct str){href, strcspn(href, "?#")});

        /* From the real place, so that a link may leave the root, or leave it and come back. */
        AUTO_FREE char *given = xasprintf("%s%s", *href == '/' ? root : "", buf_str(&decoded).ptr);
        AUTO_FREE char *full = follow(from, given);
        const char *target = book_path_to(freeze->manifest, full);

        if (target && ends_with(target, ".md") && strncmp(target, path, top) == 0 &&
            !after_prefix(target + top, "decisions/") && !json_object_get(freeze->digests, target))
            book_fault(freeze->manifest, "%s links to %s, which is not frozen", path, target);
    }
}

static void check_files(struct freeze *freeze)
{
    static const char *const lists[] = {"normativeProse", "machineRoots"};
    json_t *file;
    size_t i;

    for (size_t list = 0; list < COUNT(lists); list++)
        json_array_foreach(json_object_get(freeze->manifest->document, lists[list]), i, file)
            json_object_set(freeze->digests, json_get_text(file, "path"),
                            json_object_get(file, "sha256"));
    for (size_t list = 0; list < COUNT(lists); list++) {
        json_array_foreach(json_object_get(freeze->manifest->document, lists[list]), i, file) {
            const char *path = json_get_text(file, "path");
            AUTO_BUF content = {0};

            if (book_check_file(freeze->manifest, path, json_get_text(file, "sha256"), &content) &&
                list == 0)
                check_links(freeze, path, buf_str(&content));
        }
    }
}

/* Adds the documents that the $refs in a schema lead to. */
static void add_referenced(json_t *ids, json_t *seen, const char *id, const json_t *value)
{
    const char *reference = json_get_text(value, "$ref"), *key;
    AUTO_FREE char *target = reference ? resolve(id, reference) : NULL;
    json_t *child;
    size_t i;

    if (target && set_add(seen, str_of(target)))
        json_array_append_new(ids, json_string(target));
    json_array_foreach(value, i, child)
        add_referenced(ids, seen, id, child);
    json_object_foreach((json_t *)value, key, child)
        add_referenced(ids, seen, id, child);
}

/* The schema with that $id, if the ledger has it in use where Takoform's layout puts it. */
static json_t *read_schema(struct freeze *freeze, const json_t *entry, const char *id)
{
    const char *source = json_get_text(entry, "source"), *digest = json_get_text(entry, "sha256");
    struct book *manifest = freeze->manifest;
    AUTO_BUF content = {0};
    AUTO_BUF copy = {0};
    struct error error;
    struct uri uri = {0};

    uri_parse(&uri, str_of(id));

    AUTO_FREE char *public = xasprintf("website/public%s", uri.path.ptr ? uri.path.ptr : "");
    if (!source || !digest || !after_prefix(source, "spec/schemas/") ||
        !member_is(entry, "public", public)) {
        book_fault(manifest, "%s must be in the ledger's identities, from spec/schemas/ to %s", id,
                   public);
        return NULL;
    }
    json_object_set(freeze->digests, source, json_object_get(entry, "sha256"));
    json_object_set(freeze->digests, public, json_object_get(entry, "sha256"));
    if (!book_check_file(manifest, source, digest, &content) ||
        !book_check_file(manifest, public, digest, &copy))
        return NULL;

    json_t *schema = document_parse(buf_str(&content), &error);
    if (!member_is(schema, "$id", id))
        book_fault(manifest, "%s is not JSON with the $id %s", source, id);
    return schema;
}

static int check_closure(struct freeze *freeze, const json_t *schemas)
{
    struct book *manifest = freeze->manifest;
    AUTO_FREE char *path = xasprintf("%s/%s", manifest->root, json_get_text(schemas, "ledger"));
    json_auto_t *ledger = data_read(path, &manifest->session->error), *entries = json_object();
    json_auto_t *ids = json_array(), *seen = json_object();
    const json_t *listed = json_object_get(schemas, "closureIds");
    json_t *item;
    size_t i;

    if (!ledger)
        return -1;
    json_array_foreach(json_object_get(ledger, "identities"), i, item)
        json_object_set(entries, json_get_text(item, "id"), item);
    json_array_foreach(json_object_get(schemas, "rootIds"), i, item)
        if (set_add(seen, json_str(item)))
            json_array_append(ids, item);
    json_array_foreach(ids, i, item) {
        const char *id = json_string_value(item);
        json_auto_t *schema = read_schema(freeze, json_object_get(entries, id), id);

        add_referenced(ids, seen, id, schema);
        if (!json_names(listed, id))
            book_fault(manifest, "rootIds lead to %s, which closureIds lacks", id);
    }
    json_array_foreach(listed, i, item)
        if (!json_object_get(seen, json_string_value(item)))
            book_fault(manifest, "closureIds has %s, to which no root leads",
                       json_string_value(item));
    return 0;
}

static void check_first_manifest(const char *commit, const char *path, struct str content,
                                 void *context)
{
    struct book *manifest = context;
    struct error error;
    json_auto_t *first = data_parse(content, path, &error);

    if (!json_same(first, manifest->document))
        book_fault(manifest, "%s has changed since commit %.12s added it", basename(path), commit);
}

static void check_first_file(const char *commit, const char *path, struct str content,
                             void *context)
{
    struct freeze *freeze = context;

    if (!content.ptr || !member_is(freeze->digests, path, digest_bytes(content).text))
        book_fault(freeze->manifest, "%s is not as in commit %.12s, which added the manifest", path,
                   commit);
}

/* A manifest that changes as it moves is another manifest. */
static int check_history(struct freeze *freeze)
{
    struct book *manifest = freeze->manifest;
    struct error *error = &manifest->session->error;
    json_auto_t *versions = book_versions(manifest, json_same), *files = json_array();
    json_auto_t *first = json_pack("[O*]", json_array_get(versions, 0));
    const char *path;
    json_t *digest;

    if (!manifest->added_in || !versions)
        return versions ? 0 : -1;
    if (history_read(manifest->top, first, check_first_manifest, manifest, error) < 0)
        return -1;
    json_object_foreach(freeze->digests, path, digest)
        json_array_append_new(files, history_version(manifest->added_in, path));
    return history_read(manifest->root, files, check_first_file, freeze, error);
}

int freeze_verify(struct book *manifest)
{
    json_auto_t *digests = json_object();
    const json_t *schemas = json_object_get(manifest->document, "schemas");
    struct freeze freeze = {manifest, digests};

    check_files(&freeze);
    if ((schemas && check_closure(&freeze, schemas) < 0) || check_history(&freeze) < 0)
        return -1;
    return book_verdict(manifest);
}
