/* From files to a manifest. */
#include "client/artifact.h"

#include "base/file.h"
#include "client/forms.h"

#include <sodium.h>

/* An artifact_kind, or -1. */
static int kind_of(const char *form)
{
    static const char *const kinds[] = {[ARTIFACT_MODULES] = "WorkerBundle",
                                        [ARTIFACT_ASSETS] = "StaticAssetBundle",
                                        [ARTIFACT_MIGRATIONS] = "SQLiteMigrationSet"};
    AUTO_FREE char *label = form ? form_abbreviate(form) : NULL;

    return label ? str_index((struct str){label, strcspn(label, "@")}, kinds, COUNT(kinds)) : -1;
}

bool tako_form_takes_artifact(const char *form)
{
    return kind_of(form) >= 0;
}

int artifact_file_read(struct buf *out, enum artifact_kind kind, const char *path,
                       struct error *error)
{
    AUTO_BUF sql = {0};

    if (kind != ARTIFACT_MIGRATIONS)
        return file_read(out, path, ARTIFACT_MAX_FILE_BYTES, error);
    if (file_read(&sql, path, ARTIFACT_MAX_FILE_BYTES, error) < 0)
        return -1;

    struct str text = buf_str(&sql);
    size_t bom = after_prefix(text.ptr, BOM) ? strlen(BOM) : 0; /* which the Form forbids */

    if (!is_utf8(text) || strlen(text.ptr) < text.len)
        return error_set(error, "%s is not UTF-8 text; save it as UTF-8", path);
    buf_add(out, text.ptr + bom, text.len - bom);
    return 0;
}

static json_t *place_of(const char *digest)
{
    return json_pack("{ss+ ss}", "url", UPLOAD_URL, digest, "sha256", digest);
}

static void add_entry(json_t *entries, const char *path, const char *type, const char *digest)
{
    json_t *entry = place_of(digest);

    json_object_update_new(entry, json_pack("{ss ss}", "path", path, "mediaType", type));
    json_array_append_new(entries, entry);
}

static void write_manifest(tako_artifact *artifact, json_t *entries, const char *entrypoint)
{
    json_auto_t *manifest = json_pack("{sO ss*}", "files", entries, "entrypoint", entrypoint);

    json_write_canonical(&artifact->manifest, manifest);
    artifact->files = json_incref(entries);
    artifact->spec = place_of(sha256_text(buf_str(&artifact->manifest)).text);
}

static const char *media_type(enum artifact_kind kind, const char *path)
{
    if (kind == ARTIFACT_MIGRATIONS)
        return MEDIA_SQL;
    return kind == ARTIFACT_MODULES ? media_type_of_module(path) : media_type_of_asset(path);
}

static int add_entries(tako_artifact *artifact, json_t *entries, json_t *files, const char *folder,
                       struct error *error)
{
    const char *path;
    json_t *origin;
    size_t total = 0;

    json_object_foreach(files, path, origin) {
        AUTO_BUF content = {0};

        if (artifact_file_read(&content, artifact->kind, json_string_value(origin), error) < 0 ||
            artifact_check_file(artifact->kind, folder, path, buf_str(&content), error) < 0)
            return -1;
        if ((total += content.len) > ARTIFACT_MAX_TOTAL_BYTES)
            return error_set(error, "%s has more than %d MiB, which is the limit of an artifact",
                             folder, ARTIFACT_MAX_TOTAL_BYTES >> 20);

        struct sha256_text digest = sha256_text(buf_str(&content));

        add_entry(entries, path, media_type(artifact->kind, path), digest.text);
        json_object_set(artifact->origins, digest.text, origin);
    }
    return 0;
}

static int check_entrypoint(const tako_artifact_source *source, enum artifact_kind kind,
                            const json_t *files, struct error *error)
{
    const char *path = source->entrypoint;

    if (kind != ARTIFACT_MODULES)
        return path ? error_set(error, "only a WorkerBundle has an entrypoint") : 0;
    if (!path)
        return error_set(error, "a WorkerBundle needs an entrypoint: the path of its main module");
    if (!json_object_get(files, path))
        return error_set(error, "the entrypoint %s is not among the files of %s", path,
                         source->folder);
    if (!streq(media_type_of_module(path), MEDIA_MODULE))
        return error_set(error, "the entrypoint %s must be a .js or .mjs file", path);
    return 0;
}

static int fill(tako_artifact *artifact, const tako_artifact_source *source, struct error *error)
{
    json_auto_t *files = artifact_files(source, artifact->kind, error), *entries = json_array();

    if (!files || check_entrypoint(source, artifact->kind, files, error) < 0 ||
        add_entries(artifact, entries, files, source->folder, error) < 0)
        return -1;
    write_manifest(artifact, entries, source->entrypoint);
    return 0;
}

tako_artifact *artifact_around(const json_t *held, const char *entrypoint, struct str source)
{
    tako_artifact *artifact = xmalloc(sizeof *artifact);
    struct sha256_text digest = sha256_text(source);
    json_auto_t *entries = json_array();
    const json_t *file;
    size_t i;

    *artifact = (tako_artifact){ARTIFACT_MODULES, .origins = json_pack("{sn}", digest.text)};
    buf_put(&artifact->main, source);
    add_entry(entries, entrypoint, MEDIA_MODULE, digest.text);
    json_array_foreach(held, i, file)
        add_entry(entries, json_get_text(file, "path") ?: "",
                  json_get_text(file, "mediaType") ?: "", json_get_text(file, "sha256") ?: "");
    write_manifest(artifact, entries, entrypoint);
    return artifact;
}

int tako_artifact_read(tako_artifact **out, const tako_artifact_source *source, tako_error *error)
{
    if (check_version(source->version, error) < 0)
        return TAKO_EINVALID;

    int kind = kind_of(source->form);

    if (kind < 0)
        return fail(error, TAKO_EINVALID,
                    "only a WorkerBundle, a StaticAssetBundle or a SQLiteMigrationSet is made of "
                    "local files");
    if (!source->folder || !*source->folder)
        return fail(error, TAKO_EINVALID, "an artifact needs a folder");

    CLEANUP(tako_artifact_free_pointer) tako_artifact *artifact = xmalloc(sizeof *artifact);
    struct error cause;

    *artifact = (tako_artifact){.kind = kind, .origins = json_object()};
    if (fill(artifact, source, &cause) < 0)
        return fail(error, TAKO_EINVALID, "%s", cause.message);
    *out = TAKE(artifact);
    return 0;
}

bool artifact_starts_with(const tako_artifact *artifact, const json_t *entries)
{
    const json_t *entry;
    size_t i;

    json_array_foreach(entries, i, entry) {
        const json_t *file = json_array_get(artifact->files, i);

        if (!json_same(json_object_get(file, "path"), json_object_get(entry, "path")) ||
            !json_same(json_object_get(file, "sha256"), json_object_get(entry, "sha256")))
            return false;
    }
    return true;
}

const tako_json *tako_artifact_spec(const tako_artifact *artifact)
{
    return artifact->spec;
}

void tako_artifact_free(tako_artifact *artifact)
{
    if (!artifact)
        return;
    json_decref(artifact->origins);
    json_decref(artifact->files);
    json_decref(artifact->spec);
    buf_free(&artifact->main);
    buf_free(&artifact->manifest);
    free(artifact);
}
