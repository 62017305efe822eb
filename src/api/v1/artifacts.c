/*
 * Artifact transport, on the blobs and holds of v2's uploads. These requests name no Space, so an
 * upload is its principal's until a Resource takes custody.
 */
#include "apps/artifacts/artifacts.h"

#include "api/v1/lane.h"
#include "apps/apps.h"
#include "base/id.h"
#include "store/artifacts.h"
#include "wire/artifact.h"

#define UPLOAD_PREFIX "up_"

enum {
    MAX_MANIFEST_BYTES = 16 << 20,
    PROLONG_MILLISECONDS = 60000 /* a file's arrival prolongs the others this seldom */
};

/* From a route's write to its fiber. */
struct session {
    struct exchange *exchange;
    struct v1_manifest upload;
    struct v1_replay replay;
    const char *held; /* for each entry, whether its principal holds the file */
    bool had_file;
};

static struct session *session_new(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const struct principal *principal = &task->caller->principal;
    struct session session = {
        exchange, .upload.space = pool_printf(&task->pool, V1_UPLOADER "%s", principal->name)};
    bool writes = principal->admin;

    for (size_t i = 0; i < principal->grant_count; i++)
        writes |= principal->grants[i].permissions & MAY_WRITE;
    if (writes)
        return pool_copy(&task->pool, &session, sizeof session);
    refuse(&task->problem, FORBIDDEN, "%s has no write permission in any Space", principal->name);
    return NULL;
}

/* NULL if the exchange has its answer: a refusal, or a replay. */
static struct session *session_keyed(struct exchange *exchange)
{
    struct session *session = session_new(exchange);

    return session && replay_begin(exchange, NULL, &session->replay) == 0 ? session : NULL;
}

static int status_of(const struct exchange *exchange)
{
    return exchange->task.problem.code ? -1 : 0;
}

static int find_upload(struct session *session, struct txn *txn)
{
    if (store_v1_get_upload(txn, session->upload.space, session->exchange->segments[0],
                            &session->upload))
        return 0;
    return refuse(&session->exchange->task.problem, ARTIFACT_MISSING,
                  "you have no upload with this id, or it expired; start it again");
}

static json_t *manifest_of(const struct session *session)
{
    return json_parse(session->upload.document, 0, &(struct error){0});
}

/* The upload and its files get the same expiry. */
static void prolong(struct session *session)
{
    struct task *task = &session->exchange->task;
    struct hold hold = upload_hold(session->upload.space);
    json_auto_t *manifest = manifest_of(session), *digests = json_array();
    AUTO_BUF marks = {0};
    json_t *item;
    size_t i;

    json_array_foreach(v1_manifest_entries(manifest), i, item)
        json_array_append_new(digests, json_string(v1_entry_sha256(item)));

    json_auto_t *held = store_share_holds(task->txn, &hold, digests);
    json_array_foreach(digests, i, item)
        buf_putc(&marks, json_object_get(held, json_string_value(item)) ? 1 : 0);
    session->held = pool_copy(&task->pool, buf_str(&marks).ptr, marks.len);
    session->upload.expires = hold.expires;
    store_v1_put_manifest(task->txn, &session->upload);
}

static int await_step(struct session *session, transaction *run)
{
    struct task *task = &session->exchange->task;

    check_store(await_write(&task->pool, run, session), &task->problem);
    return status_of(session->exchange);
}

static int begin_start(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const json_t *manifest = json_object_get(exchange->body, "manifest");
    struct session *session = session_keyed(exchange);
    AUTO_BUF text = {0};

    if (!session || v1_check_shape(task, "v1Upload", exchange->body, INVALID_REQUEST) < 0 ||
        v1_manifest_check(task, manifest) < 0)
        return status_of(exchange);

    struct v1_manifest *upload = &session->upload;
    json_write_canonical(&text, manifest);
    upload->digest = pool_text(&task->pool, digest_bytes(buf_str(&text)).text);
    if (!store_v1_find_upload(task->txn, upload->space, upload->digest, upload)) {
        upload->holder = pool_printf(&task->pool, UPLOAD_PREFIX "%s", id_new(&task->pool, 'u'));
        upload->document = (struct str){pool_copy(&task->pool, text.ptr, text.len), text.len};
        exchange->status = 201;
    }
    prolong(session);
    exchange->state = session;
    return 0;
}

/* A hold is committed before its blob is written, so it alone proves nothing. */
static void list_missing(void *argument)
{
    const struct session *session = argument;
    const json_t *manifest = json_object_get(session->exchange->body, "manifest");
    json_auto_t *seen = json_object();
    json_t *missing = json_array(), *entry;
    size_t i;

    json_array_foreach(v1_manifest_entries(manifest), i, entry)
        if (set_add(seen, member_str(entry, "digest")) &&
            !(session->held[i] && artifact_exists(apps.blobs, v1_entry_sha256(entry))))
            json_array_append(missing, json_object_get(entry, "digest"));
    exchange_answer(session->exchange, json_pack("{ss so}", "uploadId", session->upload.holder,
                                                 "missingBlobs", missing));
}

static void keep_answer(struct txn *txn, void *context)
{
    struct session *session = context;

    replay_end(session->exchange, txn, &session->replay);
}

static int finish_start(struct exchange *exchange)
{
    if (!exchange->state)
        return 0;
    offload(list_missing, exchange->state);
    return await_step(exchange->state, keep_answer);
}

static int begin_file(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *digest = exchange->segments[1];
    struct session *session = exchange->state = session_new(exchange);

    if (!session || v1_check_request(exchange, json_pack("{ss}", "digest", digest)) < 0 ||
        find_upload(session, task->txn) < 0)
        return -1;

    int64_t size = v1_manifest_size_of(session->upload.document, digest);
    if (size != (int64_t)exchange->request->body.len)
        return refuse(&task->problem, ARTIFACT_INVALID, "%s",
                      size < 0 ? "the manifest has no file with this digest"
                               : "the body does not have the size that the manifest gives");
    if (upload_hold(session->upload.space).expires > session->upload.expires + PROLONG_MILLISECONDS)
        prolong(session);
    session->had_file =
        store_space_holds(task->txn, session->upload.space, strchr(digest, ':') + 1);
    return 0;
}

static int finish_file(struct exchange *exchange)
{
    const struct session *session = exchange->state;
    struct problem *problem = &exchange->task.problem;

    exchange->status = session->had_file ? 204 : 201;
    if (upload_keep(exchange, session->upload.space, strchr(exchange->segments[1], ':') + 1) == 0)
        return 0;
    if (problem->code == INVALID_REQUEST)
        problem->code = ARTIFACT_INVALID;
    else if (problem->code == REQUEST_TOO_LARGE)
        refuse(problem, POLICY_DENIED,
               "your uploads that no Resource uses would be over artifacts.maxUnusedBytes");
    return -1;
}

static int begin_commit(struct exchange *exchange)
{
    struct session *session = session_keyed(exchange);

    if (!session || find_upload(session, exchange->task.txn) < 0)
        return status_of(exchange);
    prolong(session);
    exchange->state = session;
    return 0;
}

static void verify(void *argument)
{
    const struct session *session = argument;
    struct problem *problem = &session->exchange->task.problem;
    json_auto_t *manifest = manifest_of(session);
    json_t *entry;
    size_t i;

    json_array_foreach(v1_manifest_entries(manifest), i, entry)
        if (!session->held[i]) {
            refuse(problem, ARTIFACT_MISSING, "%s has not been uploaded", v1_entry_path(entry));
            return;
        }
    v1_manifest_verify(manifest, problem);
}

static void mark_committed(struct txn *txn, void *context)
{
    struct session *session = context;

    if (find_upload(session, txn) < 0)
        return;
    session->exchange->status = session->upload.committed ? 200 : 201;
    session->upload.committed = true;
    store_v1_put_manifest(txn, &session->upload);
    exchange_answer(session->exchange, json_pack("{ss}", "manifestDigest", session->upload.digest));
    keep_answer(txn, session);
}

static int finish_commit(struct exchange *exchange)
{
    if (!exchange->state)
        return 0;
    offload(verify, exchange->state);
    return status_of(exchange) < 0 ? -1 : await_step(exchange->state, mark_committed);
}

/* Its files expire by themselves. What has been committed stays. */
static int abandon(struct exchange *exchange)
{
    struct session *session = session_keyed(exchange);
    struct txn *txn = exchange->task.txn;

    if (!session || find_upload(session, txn) < 0)
        return status_of(exchange);
    if (!session->upload.committed)
        store_v1_drop_manifest(txn, session->upload.holder);
    exchange->status = 204;
    keep_answer(txn, session);
    return 0;
}

static int check_digest(struct exchange *exchange)
{
    return v1_check_request(exchange, json_pack("{ss}", "digest", exchange->segments[0]));
}

static int refuse_unheld(struct task *task)
{
    return refuse(&task->problem, ARTIFACT_MISSING, "you hold nothing with this digest");
}

static int get_manifest(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct v1_manifest manifest;

    if (check_digest(exchange) < 0)
        return -1;
    if (!store_v1_find_manifest(task->txn, task->caller->principal.name, exchange->segments[0],
                                &manifest))
        return refuse_unheld(task);
    buf_put(&exchange->out, manifest.document);
    return 0;
}

static int begin_probe(struct exchange *exchange)
{
    struct task *task = &exchange->task;

    if (!streq(exchange->request->method, "HEAD"))
        return refuse(&task->problem, INVALID_REQUEST, "this path takes HEAD");
    if (check_digest(exchange) < 0)
        return -1;
    return store_v1_holds_file(task->txn, task->caller->principal.name,
                               strchr(exchange->segments[0], ':') + 1)
               ? 0
               : refuse_unheld(task);
}

static void probe(void *argument)
{
    struct exchange *exchange = argument;

    if (!artifact_exists(apps.blobs, strchr(exchange->segments[0], ':') + 1))
        refuse_unheld(&exchange->task);
}

static int finish_probe(struct exchange *exchange)
{
    offload(probe, exchange);
    return status_of(exchange);
}

#define UPLOADS V1_ROOT "/artifacts/uploads"

const struct route v1_artifact_routes[] = {
    {"POST", UPLOADS, V1_WIRE | BODY, .write = begin_start, .finish = finish_start,
     .max_body = MAX_MANIFEST_BYTES},
    {"PUT", UPLOADS "/*/blobs/*", V1_WIRE | RAW_BODY, .write = begin_file, .finish = finish_file,
     .max_body = ARTIFACT_MAX_FILE_BYTES},
    {"POST", UPLOADS "/*/commit", V1_WIRE, .write = begin_commit, .finish = finish_commit},
    {"DELETE", UPLOADS "/*", V1_WIRE, .write = abandon},
    {"GET", V1_ROOT "/artifacts/blobs/*", V1_WIRE, .read = begin_probe, .finish = finish_probe},
    {"GET", V1_ROOT "/artifacts/*", V1_WIRE, .read = get_manifest},
    {0},
};
