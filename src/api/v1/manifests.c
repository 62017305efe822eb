/* The rules for artifact manifests that shapes.json cannot state. */
#include "api/v1/lane.h"
#include "apps/apps.h"
#include "apps/artifacts/artifacts.h"
#include "wire/artifact.h"

#include <errno.h>

static const struct bundle {
    const char *kind, *target;
    enum artifact_kind content;
    size_t max_files;
} bundles[] = {
    {"WorkerBundle", V1_TARGET "WorkerBundle", ARTIFACT_MODULES, 4096},
    {"StaticAssetBundle", V1_TARGET "StaticAssetBundle", ARTIFACT_ASSETS, 16384},
    {"MigrationBundle", V1_TARGET "SQLiteMigrationSet", ARTIFACT_MIGRATIONS, ARTIFACT_MAX_FILES},
};

static const struct bundle *bundle_of(const json_t *manifest)
{
    const struct bundle *bundle = bundles;

    while (!member_is(manifest, "kind", bundle->kind))
        bundle++;
    return bundle;
}

json_t *v1_manifest_limits(const char *target)
{
    for (size_t i = 0; i < COUNT(bundles); i++)
        if (streq(bundles[i].target, target))
            return json_pack("{si si si}", "/maximumBundleBytes", ARTIFACT_MAX_TOTAL_BYTES,
                             "/maximumBundleFiles", (int)bundles[i].max_files, "/maximumFileBytes",
                             ARTIFACT_MAX_FILE_BYTES);
    return NULL;
}

static double size_of(const json_t *entry)
{
    return json_number_value(json_object_get(entry, "size"));
}

static int refuse_entry(struct problem *problem, const json_t *entry, const char *why)
{
    return refuse(problem, ARTIFACT_INVALID, "%s: %s", v1_entry_path(entry), why);
}

static int check_entries(const json_t *manifest, struct problem *problem)
{
    const char *main_module = json_get_text(manifest, "mainModule");
    json_auto_t *by_path = json_object();
    double total = 0;
    json_t *entry;
    size_t i;

    json_array_foreach(v1_manifest_entries(manifest), i, entry) {
        if (json_object_get(by_path, v1_entry_path(entry)))
            return refuse_entry(problem, entry, "it is listed twice");
        if (size_of(entry) > ARTIFACT_MAX_FILE_BYTES)
            return refuse_entry(problem, entry, "it is over the limit of 16 MiB");
        if ((total += size_of(entry)) > ARTIFACT_MAX_TOTAL_BYTES)
            return refuse_entry(problem, entry,
                                "it takes the files over the limit of 128 MiB in all");
        json_object_set(by_path, v1_entry_path(entry), entry);
    }
    entry = json_object_get(by_path, main_module);
    if (main_module && (!entry || member_is(entry, "mediaType", MEDIA_SOURCE_MAP)))
        return refuse(problem, ARTIFACT_INVALID,
                      "/mainModule must be the name of a module that is no source map");
    return 0;
}

int v1_manifest_check(struct task *task, const json_t *manifest)
{
    if (v1_check_shape(task, "v1Manifest", manifest, ARTIFACT_INVALID) < 0)
        return -1;

    const struct bundle *bundle = bundle_of(manifest);
    if (json_array_size(v1_manifest_entries(manifest)) > bundle->max_files)
        return refuse(&task->problem, ARTIFACT_INVALID, "a %s may have at most %zu files",
                      bundle->kind, bundle->max_files);
    return check_entries(manifest, &task->problem);
}

/*
 * Parsing it for each file would take time in the square of their number. No string in it has an
 * escape, and in canonical form an entry starts with its digest and ends with its size.
 */
int64_t v1_manifest_size_of(struct str manifest, const char *digest)
{
    AUTO_FREE char *start = xasprintf("{\"digest\":\"%s\"", digest);
    const char *entry = strstr(manifest.ptr, start);
    const char *size = entry ? strstr(entry, ",\"size\":") : NULL;

    return size ? strtoll(strchr(size, ':') + 1, NULL, 10) : -1;
}

static int verify_entry(const json_t *entry, enum artifact_kind kind, struct problem *problem)
{
    AUTO_BUF content = {0};
    struct error error;

    if (artifact_read(apps.blobs, v1_entry_sha256(entry), &content, &error) < 0) {
        if (errno != ENOENT && errno != EBADMSG)
            return refuse(problem, TEMPORARILY_UNAVAILABLE, "%s: the Host cannot read it just now",
                          v1_entry_path(entry));
        /* A damaged blob is removed, so that the next start finds it missing. */
        if (errno == EBADMSG)
            artifact_remove(apps.blobs, v1_entry_sha256(entry), &error);
        return refuse(problem, ARTIFACT_MISSING, "%s: upload it again", v1_entry_path(entry));
    }
    if ((double)content.len != size_of(entry))
        return refuse_entry(problem, entry, "the bytes with its digest have another size");

    const char *fault = content_fault(buf_str(&content), kind);
    return fault ? refuse_entry(problem, entry, fault) : 0;
}

int v1_manifest_verify(const json_t *manifest, struct problem *problem)
{
    json_t *entry;
    size_t i;

    json_array_foreach(v1_manifest_entries(manifest), i, entry)
        if (verify_entry(entry, bundle_of(manifest)->content, problem) < 0)
            return -1;
    return 0;
}
