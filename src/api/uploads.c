/* Tako's own routes for putting artifacts' files in a Space, so that they need no origin. */
#include "api/exchange.h"
#include "apps/apps.h"
#include "apps/artifacts/artifacts.h"
#include "base/log.h"
#include "store/artifacts.h"
#include "store/records.h"
#include "store/v1.h"
#include "wire/artifact.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_DIGESTS = 2048,
    ALLOWANCES = 64,
    ALLOWANCE_SHARE = 64,
    ALLOWANCE_MILLISECONDS = 250,
    REMOVAL_PAUSE_MILLISECONDS = 20,
    REMOVAL_PATIENCE_MILLISECONDS = 10000
};

static int authorize(struct exchange *exchange)
{
    return task_require_space(&exchange->task, exchange->segments[0]);
}

struct hold upload_hold(const char *space)
{
    int64_t expires = clock_now() + apps_number("/artifacts/uploadSeconds") * 1000;

    collector_expect(expires);
    return (struct hold){.space = space, .expires = expires};
}

static json_t *digests_of(const struct exchange *exchange)
{
    return json_object_get(exchange->body, "digests");
}

static int parse_digests(struct exchange *exchange)
{
    struct problem *problem = &exchange->task.problem;
    json_t *digests = digests_of(exchange), *digest;
    size_t i;

    if (json_object_size(exchange->body) != 1 || !json_is_array(digests) ||
        json_array_size(digests) > MAX_DIGESTS)
        return refuse(problem, INVALID_REQUEST,
                      "the body must have only /digests, an array of at most %d", MAX_DIGESTS);
    json_array_foreach(digests, i, digest)
        if (!is_digest(json_str(digest)))
            return refuse(problem, INVALID_REQUEST, "/digests/%zu must be " DIGEST_RULE, i);
    return 0;
}

/* What is not missing becomes an upload, so that it outlasts a delete before its use. */
static int prolong(struct exchange *exchange)
{
    if (authorize(exchange) < 0)
        return -1;
    struct hold hold = upload_hold(exchange->segments[0]);
    json_t *held = store_share_holds(exchange->task.txn, &hold, digests_of(exchange));

    /* With the body, it is released however the commit ends. */
    json_object_set_new(exchange->body, "held", held);
    return 0;
}

static void find_missing(void *argument)
{
    struct exchange *exchange = argument;
    json_t *held = json_object_get(exchange->body, "held"), *missing = json_array(), *digest;
    size_t i;

    json_array_foreach(digests_of(exchange), i, digest) {
        const char *hex = json_string_value(digest);
        const json_t *mark = json_object_get(held, hex);

        if (!mark || (json_is_true(mark) && !artifact_exists(apps.blobs, hex)))
            json_array_append(missing, digest);
        json_object_set_new(held, hex, json_false()); /* a repeat is listed once */
    }
    exchange_answer(exchange, json_pack("{so}", "missing", missing));
}

static int answer_missing(struct exchange *exchange)
{
    offload(find_missing, exchange);
    return 0;
}

struct upload {
    struct task *task;
    const char *space, *digest;
    struct str bytes;
    bool held;
};

static int parse_upload(struct exchange *exchange)
{
    if (is_digest(str_of(exchange->segments[1])))
        return 0;
    return refuse(&exchange->task.problem, INVALID_REQUEST, "the path must end in " DIGEST_RULE);
}

static void verify(void *argument)
{
    const struct upload *upload = argument;

    if (!has_digest(upload->bytes, upload->digest))
        refuse(&upload->task->problem, INVALID_REQUEST,
               "the body, of %zu bytes, does not have the SHA-256 that the path gives",
               upload->bytes.len);
}

/* A share of the room that a Space had when its uploads were last summed. For the writer only. */
struct allowance {
    char space[sizeof V1_UPLOADER + NAME_MAX_BYTES];
    int64_t bytes, until;
};

/* A sum for every upload would make many of them cost the square of their number. */
static bool has_room(struct txn *txn, const char *space, int64_t more, int64_t limit)
{
    static struct allowance allowances[ALLOWANCES];
    size_t slot = 0;

    for (const char *c = space; *c; c++)
        slot = (slot * 31 + (unsigned char)*c) % ALLOWANCES;

    struct allowance *allowance = &allowances[slot];
    int64_t now = clock_steady();

    if (streq(allowance->space, space) && allowance->bytes >= more && now < allowance->until) {
        allowance->bytes -= more;
        return true;
    }

    int64_t room = limit - store_unused_upload_bytes(txn, space) - more;
    snprintf(allowance->space, sizeof allowance->space, "%s", space);
    allowance->bytes = room / ALLOWANCE_SHARE;
    allowance->until = now + ALLOWANCE_MILLISECONDS;
    return room >= 0;
}

static int check_room(struct txn *txn, const struct hold *hold, struct problem *problem)
{
    int64_t limit = apps_number("/artifacts/maxUnusedBytes");
    int64_t more = hold->size < UPLOAD_LEAST_BYTES ? UPLOAD_LEAST_BYTES : hold->size;

    if (has_room(txn, hold->space, more, limit) ||
        store_space_holds(txn, hold->space, hold->digest))
        return 0;
    return refuse(problem, REQUEST_TOO_LARGE,
                  "the uploads that no Resource of the Space %s uses would be over "
                  "artifacts.maxUnusedBytes, which is %" PRId64 "; each expires after %" PRId64
                  " seconds",
                  hold->space, limit, apps_number("/artifacts/uploadSeconds"));
}

static void hold_upload(struct txn *txn, void *context)
{
    struct upload *upload = context;
    struct hold hold = upload_hold(upload->space);

    hold.digest = upload->digest;
    hold.size = (int64_t)upload->bytes.len;
    /* The Space may have gone since the request was authorized. v1's uploads are in none. */
    upload->task->txn = txn;
    if ((upload->task->in_v1 || task_require_space(upload->task, hold.space) == 0) &&
        check_room(txn, &hold, &upload->task->problem) == 0)
        upload->held = store_add_hold(txn, &hold);
    upload->task->txn = NULL;
}

/* Even if the blob is there: that mends a damaged one, and the timing shows no other Space's. */
static void write_upload(void *argument)
{
    const struct upload *upload = argument;
    struct error error;

    if (artifact_write(apps.blobs, upload->digest, upload->bytes, &error) == 0)
        return;
    log_error("cannot store an upload", "error", error.message);
    refuse(&upload->task->problem, TEMPORARILY_UNAVAILABLE,
           "the Host cannot store the file; its log has the cause");
}

static int await_hold(struct upload *upload)
{
    int64_t deadline = clock_steady() + REMOVAL_PATIENCE_MILLISECONDS;
    struct task *task = upload->task;

    do {
        if (check_store(await_write(&task->pool, hold_upload, upload), &task->problem) < 0 ||
            task->problem.code)
            return -1;
        if (upload->held)
            return 0;
    } while (clock_steady() < deadline && fiber_sleep(REMOVAL_PAUSE_MILLISECONDS));
    return refuse(&task->problem, TEMPORARILY_UNAVAILABLE,
                  "the Host cannot store the file just now; repeat the request");
}

int upload_keep(struct exchange *exchange, const char *space, const char *digest)
{
    struct upload upload = {&exchange->task, space, digest,
                            .bytes = buf_str(&exchange->request->body)};

    offload(verify, &upload);
    if (upload.task->problem.code || await_hold(&upload) < 0)
        return -1;
    offload(write_upload, &upload);
    return upload.task->problem.code ? -1 : 0;
}

static int put_upload(struct exchange *exchange)
{
    const char *digest = exchange->segments[1];

    if (upload_keep(exchange, exchange->segments[0], digest) < 0)
        return -1;
    return exchange_answer(exchange,
                           json_pack("{ss+ ss sI}", "url", UPLOAD_URL, digest, "sha256", digest,
                                     "byteSize", (json_int_t)exchange->request->body.len));
}

#define ARTIFACTS EXTENSION_ROOT "/spaces/*/artifacts"

const struct route upload_routes[] = {
    {"POST", ARTIFACTS, BODY, .prepare = parse_digests, .write = prolong, .finish = answer_missing},
    {"PUT", ARTIFACTS "/*", RAW_BODY, .prepare = parse_upload, .read = authorize,
     .finish = put_upload, .max_body = ARTIFACT_MAX_FILE_BYTES},
    {0},
};
