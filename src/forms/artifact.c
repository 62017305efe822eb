/*
 * WorkerBundle, StaticAssetBundle and SQLiteMigrationSet. A create and an update do the same: take
 * custody of what the Space holds already, fetch the rest, and check every byte.
 */
#include "forms/artifact.h"

#include "apps/artifacts/artifacts.h"
#include "base/log.h"
#include "base/uri.h"
#include "store/artifacts.h"
#include "targets/download.h"
#include "wire/artifact.h"

#include <errno.h>
#include <strings.h>
#include <sys/param.h>

#define INVALID "artifact_invalid"
#define UNAVAILABLE "artifact_unavailable"

/* Fewer than the lane's threads, so that slow origins hold up no artifact that was uploaded. */
enum {
    MAX_DOWNLOADERS = 8
};

static atomic_int downloaders;

struct intake {
    const struct edge_call *call;
    enum artifact_kind kind;
    struct outcome *outcome; /* set by whatever returns -1 */
    struct downloader *downloader;
    json_t *held; /* its keys are the digests in the Resource's custody */
    size_t total;

    /* For the transaction under way. */
    struct hold hold;
    const json_t *wanted;
    bool added;
};

/* The manifest or one of its files. */
struct item {
    const char *label; /* for messages, which never show a URL */
    const char *url, *digest;
    size_t max;
    const char *limit; /* what `max` comes from */
};

static int fail(struct intake *intake, const char *code, const char *label, const char *why)
{
    intake->outcome->effect = EFFECT_NONE;
    outcome_explain(intake->outcome, VERDICT_FAILED, code, "%s: %s", label, why);
    return -1;
}

static int postpone(struct intake *intake, const char *why)
{
    outcome_explain(intake->outcome, VERDICT_UNKNOWN, "postponed", "%s", why);
    return -1;
}

static void share_holds(struct txn *txn, void *context)
{
    struct intake *intake = context;

    json_decref(intake->held);
    intake->held = store_share_holds(txn, &intake->hold, intake->wanted);
}

/* Before the bytes are read, so that nothing removes them meanwhile. */
static int take_custody(struct intake *intake, const json_t *digests)
{
    intake->wanted = digests;
    return edge_write(intake->call, intake->outcome, share_holds, intake) ? 0 : -1;
}

static void add_hold(struct txn *txn, void *context)
{
    struct intake *intake = context;

    intake->added = store_add_hold(txn, &intake->hold);
}

static int keep(struct intake *intake, const struct item *item, struct str bytes)
{
    struct error error;

    intake->hold.digest = item->digest;
    intake->hold.size = (int64_t)bytes.len;
    if (!edge_write(intake->call, intake->outcome, add_hold, intake))
        return -1;
    if (!intake->added)
        return postpone(intake, "the Host cannot store a file just now");
    if (artifact_write(apps.blobs, item->digest, bytes, &error) < 0) {
        log_error("cannot store an artifact's file", "error", error.message);
        return fail(intake, UNAVAILABLE, item->label, "the Host cannot store it; see its log");
    }
    json_object_set_new(intake->held, item->digest, json_true());
    return 0;
}

static bool is_upload(const char *url)
{
    struct uri uri, uploads;

    return uri_parse(&uri, str_of(url)) && uri_parse(&uploads, STR(UPLOAD_URL)) &&
           uri.host.len == uploads.host.len &&
           strncasecmp(uri.host.ptr, uploads.host.ptr, uri.host.len) == 0;
}

static bool start_downloader(struct intake *intake)
{
    if (++downloaders > MAX_DOWNLOADERS) {
        downloaders--;
        return false;
    }
    intake->downloader = downloader_new(&(struct download_policy){
        .origins = apps_setting("/artifacts/origins"),
        .networks = apps_setting("/artifacts/networks"),
        .ca_file = json_string_value(apps_setting("/artifacts/caFile")),
        .deadline = clock_steady() + apps_number("/artifacts/fetchSeconds") * 1000,
        .is_stopping = edge_is_stopping,
    });
    return true;
}

static int fetch(struct intake *intake, const struct item *item, struct buf *out)
{
    struct error error;

    if (is_upload(item->url))
        return fail(intake, UNAVAILABLE, item->label,
                    "the Space holds no bytes with its SHA-256; upload them, and then update");
    if (!intake->downloader && !start_downloader(intake))
        return postpone(intake, "it waits for other artifacts to be fetched");
    enum download_result result = download(intake->downloader, item->url, item->max, out, &error);

    if (edge_is_stopping())
        return postpone(intake, "the Host is stopping");
    if (result == DOWNLOAD_TOO_LARGE)
        return fail(intake, INVALID, item->label, item->limit);
    if (result == DOWNLOAD_FAILED)
        return fail(intake, UNAVAILABLE, item->label, error.message);
    if (!has_digest(buf_str(out), item->digest))
        return fail(intake, INVALID, item->label, "what its origin sent has another SHA-256");
    return keep(intake, item, buf_str(out));
}

/* Returns 0 or an errno. A damaged blob is removed, so that a client finds it missing. */
static int read_held(const char *digest, struct buf *out)
{
    struct error error;

    if (artifact_read(apps.blobs, digest, out, &error) == 0)
        return 0;
    int cause = errno;

    log_warn("cannot use an artifact's file", "error", error.message);
    if (cause == EBADMSG)
        artifact_remove(apps.blobs, digest, &error);
    buf_truncate(out, 0);
    return cause;
}

static int obtain(struct intake *intake, const struct item *item, struct buf *out)
{
    if (edge_is_stopping())
        return postpone(intake, "the Host is stopping");

    int failure =
        json_object_get(intake->held, item->digest) ? read_held(item->digest, out) : ENOENT;
    if (failure == EHOSTUNREACH)
        return postpone(intake, "the Host cannot reach its blobs; its log has the cause");
    if (failure)
        return fetch(intake, item, out);
    return out->len > item->max ? fail(intake, INVALID, item->label, item->limit) : 0;
}

static json_t *obtain_manifest(struct intake *intake, const json_t *source)
{
    struct item item = {"the manifest", json_get_text(source, "url"),
                        json_get_text(source, "sha256"), ARTIFACT_MAX_MANIFEST_BYTES,
                        "it is over the limit of 1 MiB"};
    json_auto_t *digests = json_pack("[s]", item.digest);
    AUTO_BUF text = {0};
    struct error error;

    if (take_custody(intake, digests) < 0 || obtain(intake, &item, &text) < 0)
        return NULL;
    json_t *manifest = manifest_parse(buf_str(&text), intake->kind, &error);
    if (!manifest)
        fail(intake, INVALID, item.label, error.message);
    return manifest;
}

/* Turns the manifest's entry into that of `observed`. */
static int obtain_file(struct intake *intake, json_t *file)
{
    size_t room = ARTIFACT_MAX_TOTAL_BYTES - intake->total;
    struct item item = {json_get_text(file, "path"), json_get_text(file, "url"),
                        json_get_text(file, "sha256"), MIN(room, ARTIFACT_MAX_FILE_BYTES),
                        room < ARTIFACT_MAX_FILE_BYTES
                            ? "it takes the files over the limit of 128 MiB in all"
                            : "it is over the limit of 16 MiB"};
    AUTO_BUF content = {0};

    if (obtain(intake, &item, &content) < 0)
        return -1;
    const char *fault = content_fault(buf_str(&content), intake->kind);
    if (fault)
        return fail(intake, INVALID, item.label, fault);
    intake->total += content.len;
    json_object_del(file, "url");
    json_object_set_new(file, "byteSize", json_integer((json_int_t)content.len));
    return 0;
}

static json_t *obtain_all(struct intake *intake)
{
    const json_t *source = json_object_get(intake->call->spec, "artifact");
    json_auto_t *manifest = obtain_manifest(intake, source), *digests = json_array();
    json_t *files = json_object_get(manifest, "files"), *file;
    size_t i;

    json_array_foreach(files, i, file)
        json_array_append(digests, json_object_get(file, "sha256"));
    if (!manifest || take_custody(intake, digests) < 0)
        return NULL;
    json_array_foreach(files, i, file)
        if (obtain_file(intake, file) < 0)
            return NULL;
    return json_pack("{ss sI sI sO* sO}", "manifestSha256", json_get_text(source, "sha256"),
                     "fileCount", (json_int_t)json_array_size(files), "totalBytes",
                     (json_int_t)intake->total, "entrypoint",
                     json_object_get(manifest, "entrypoint"), "files", files);
}

static void release(struct txn *txn, void *context)
{
    const struct hold *hold = context;

    store_release_holds(txn, hold->space, hold->owner);
    collector_expect(0);
}

/* One that was never whole keeps nothing, so that its failure has no effect. */
static void abandon(struct intake *intake)
{
    struct outcome unreleased = {0};

    if (json_object_size(intake->call->observed) > 0 ||
        edge_write(intake->call, &unreleased, release, &intake->hold))
        return;
    outcome_free(intake->outcome);
    *intake->outcome = unreleased;
}

static void perform(const struct edge_call *call, enum artifact_kind kind, struct outcome *outcome)
{
    struct intake intake = {.call = call,
                            .kind = kind,
                            .outcome = outcome,
                            .hold = {.space = call->space, .owner = call->uid}};

    outcome->observed = obtain_all(&intake);
    if (outcome->observed)
        outcome->verdict = VERDICT_SUCCEEDED;
    else if (outcome->verdict == VERDICT_FAILED)
        abandon(&intake);
    downloaders -= intake.downloader != NULL;
    downloader_free(intake.downloader);
    json_decref(intake.held);
}

static void perform_modules(const struct edge_call *call, struct outcome *outcome)
{
    perform(call, ARTIFACT_MODULES, outcome);
}

static void perform_assets(const struct edge_call *call, struct outcome *outcome)
{
    perform(call, ARTIFACT_ASSETS, outcome);
}

static void perform_migrations(const struct edge_call *call, struct outcome *outcome)
{
    perform(call, ARTIFACT_MIGRATIONS, outcome);
}

static int admit(const struct form_change *change, struct problem *problem)
{
    const char *fault = source_fault(json_object_get(change->spec, "artifact"));

    return fault ? refuse(problem, INVALID_SPEC, "/spec/artifact%s", fault) : 0;
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    if (change->action != ACTION_DELETE)
        return;
    release(txn, &(struct hold){.space = change->space, .owner = change->uid});
    outcome->verdict = VERDICT_SUCCEEDED;
}

#define ARTIFACT_FORM(file, function)                                                              \
    {                                                                                              \
        .descriptor = "forms/edge/" file ".json", .behaviour = {.admit = admit, .apply = apply},   \
        .lane = LANE_SLOW, .perform = (function)                                                   \
    }

const struct edge_form worker_bundle = ARTIFACT_FORM("worker-bundle-0.2.0", perform_modules);
const struct edge_form static_asset_bundle =
    ARTIFACT_FORM("static-asset-bundle-0.2.0", perform_assets);
const struct edge_form sqlite_migration_sets[] = {
    ARTIFACT_FORM("sqlite-migration-set-0.2.0", perform_migrations),
    ARTIFACT_FORM("sqlite-migration-set-0.3.0", perform_migrations),
    ARTIFACT_FORM("sqlite-migration-set-0.4.0", perform_migrations),
};
