/*
 * RenderedGreeting: a snapshot for each generation, with the `observed` and `output` that confirm
 * it. When a call begins no earlier one can still write, so what the snapshots show is final.
 */
#include "base/log.h"
#include "base/sha256.h"
#include "forms/examples.h"
#include "targets/snapshots.h"

#include <sodium.h>

struct greetings {
    struct target target;
    struct snapshots snapshots;
};

static int admit(const struct form_change *change, struct problem *problem)
{
    struct str given = json_str(json_object_get(change->private_inputs, "signingKey"));
    struct str kept = json_str(json_object_get(change->kept_inputs, "signingKey"));

    if (!json_is_true(json_object_get(change->spec, "signed")))
        return change->private_inputs
                   ? refuse(problem, INVALID_SPEC, "/privateInputs needs /spec/signed to be true")
                   : 0;
    if (!kept.ptr && given.len == 0)
        return refuse(
            problem, INVALID_SPEC,
            "/privateInputs/signingKey is required, and not empty, for a signed greeting");
    if (kept.ptr && given.ptr && !str_equal_secret(given, kept))
        return refuse(problem, INVALID_SPEC,
                      "/privateInputs/signingKey cannot be rotated; repeat it or leave it out");
    return 0;
}

const struct behaviour rendered_greeting = {.admit = admit};

static json_t *digest_of(struct str text)
{
    return json_string(sha256_text(text).text);
}

/* NULL without a key. */
static json_t *signature_of(struct str text, struct str key)
{
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    AUTO_BUF encoded = {0};

    if (!key.ptr)
        return NULL;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.ptr, key.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text.ptr, text.len);
    crypto_auth_hmacsha256_final(&state, mac);
    sodium_memzero(&state, sizeof state);
    buf_put_base64url(&encoded, mac, sizeof mac);
    return json_string(encoded.ptr);
}

/* False if the source has no confirmed value. */
static bool render(struct buf *out, const json_t *call, int64_t generation)
{
    const json_t *spec = json_pointer_get(call, "/resource/spec");
    const json_t *source =
        json_object_get(json_object_get(call, "references"),
                        json_get_text(json_object_get(spec, "source"), "resourceUid"));
    struct str value = json_str(json_pointer_get(source, "/observed/value"));
    struct str key = json_str(json_pointer_get(call, "/privateInputs/signingKey"));
    AUTO_BUF text = {0};

    if (!value.ptr)
        return false;
    buf_put(&text, json_str(json_object_get(spec, "prefix")));
    buf_put(&text, value);

    json_auto_t *snapshot =
        json_pack("{s{sb sO sI so} s{ss% so*}}", "observed", "ready", true, "sourceGeneration",
                  json_object_get(source, "observedGeneration"), "snapshotGeneration",
                  (json_int_t)generation, "snapshotSha256", digest_of(buf_str(&text)), "output",
                  "text", text.ptr, text.len, "signature", signature_of(buf_str(&text), key));
    json_write(out, snapshot);
    return true;
}

/* Succeeds if the content is a whole snapshot, with the digest and the signature of its text. */
static bool confirm(struct str content, const struct call *call, struct outcome *outcome)
{
    struct error error;
    json_auto_t *snapshot = json_parse(content, 0, &error);
    struct str text = json_str(json_pointer_get(snapshot, "/output/text"));

    if (!text.ptr)
        return false;
    /* The signing key is the only secret, and only `apply` gets it by name. */
    json_auto_t *signature = signature_of(text, json_str(json_array_get(call->secrets, 0)));
    json_auto_t *digest = digest_of(text);
    if (!json_same(digest, json_pointer_get(snapshot, "/observed/snapshotSha256")) ||
        !json_same(signature, json_pointer_get(snapshot, "/output/signature")))
        return false;
    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed = json_incref(json_object_get(snapshot, "observed"));
    outcome->output = json_incref(json_object_get(snapshot, "output"));
    return true;
}

static void fail_incomplete(struct outcome *outcome)
{
    outcome->effect = EFFECT_PARTIAL;
    outcome_explain(outcome, VERDICT_FAILED, "snapshot_incomplete",
                    "the snapshot does not verify; an update replaces it, and a delete removes it");
}

static int64_t number_at(const json_t *call, const char *pointer)
{
    return (int64_t)json_number_value(json_pointer_get(call, pointer));
}

/* Each verb returns -1 if the disk leaves its outcome unknown. */

static int apply(const struct snapshots *snapshots, const struct snapshot_id *id,
                 const struct call *call, struct outcome *outcome, struct error *error)
{
    struct snapshot_id previous = {id->uid, id->generation - 1, id->fence};
    int64_t confirmed = number_at(call->document, "/resource/observedGeneration");
    AUTO_BUF content = {0};
    AUTO_BUF stored = {0};

    if (!render(&content, call->document, id->generation)) {
        outcome_explain(outcome, VERDICT_FAILED, "source_unavailable",
                        "the source has no confirmed value");
        return 0;
    }
    /* Whatever came after the last confirmed generation is what failures left behind. */
    if (snapshots->remove(snapshots, &previous, confirmed + 1, error) < 0 ||
        snapshots->write(snapshots, id, buf_str(&content), error) < 0 ||
        snapshots->read(snapshots, id, &stored, error) < 0)
        return -1;
    if (!str_equal(buf_str(&stored), buf_str(&content)) ||
        !confirm(buf_str(&stored), call, outcome))
        fail_incomplete(outcome);
    return 0;
}

static int reconcile(const struct snapshots *snapshots, const struct snapshot_id *id,
                     const struct call *call, struct outcome *outcome, struct error *error)
{
    AUTO_BUF stored = {0};
    int found = snapshots->read(snapshots, id, &stored, error);

    if (found < 0 || (found && snapshots->sync && snapshots->sync(snapshots, error) < 0))
        return -1;
    if (!found)
        outcome->verdict = VERDICT_RETRY;
    else if (!confirm(buf_str(&stored), call, outcome))
        fail_incomplete(outcome);
    return 0;
}

/* The confirmed output stands, whatever has become of the snapshot. */
static int observe(const struct snapshots *snapshots, const struct snapshot_id *id,
                   const json_t *resource, struct outcome *outcome, struct error *error)
{
    AUTO_BUF stored = {0};

    if (snapshots->read(snapshots, id, &stored, error) < 0)
        return -1;
    json_auto_t *snapshot = json_parse(buf_str(&stored), 0, error);
    bool ready =
        json_same(json_object_get(snapshot, "output"), json_object_get(resource, "output"));
    outcome->verdict = VERDICT_SUCCEEDED;
    outcome->observed = json_copy(json_object_get(resource, "observed"));
    json_object_set(outcome->observed, "ready", json_boolean(ready));
    return 0;
}

/* Removing twice is removing once, so a delete is reconciled by doing it again. */
static int remove_all(const struct snapshots *snapshots, const struct snapshot_id *id,
                      struct outcome *outcome, struct error *error)
{
    if (snapshots->remove(snapshots, id, 1, error) < 0)
        return -1;
    outcome->verdict = VERDICT_SUCCEEDED;
    return 0;
}

static void call_target(struct target *target, const struct call *call, struct outcome *outcome)
{
    const json_t *resource = json_object_get(call->document, "resource");
    const struct snapshots *snapshots = &CONTAINER(target, struct greetings, target)->snapshots;
    struct snapshot_id id = {
        .uid = json_get_text(resource, "uid"),
        .generation = number_at(resource, "/generation"),
        .fence = number_at(call->document, "/operation/fence"),
    };
    struct error error;
    int result;

    if (streq(json_get_text(resource, "phase"), phase_names[PHASE_DELETING]))
        result = remove_all(snapshots, &id, outcome, &error);
    else if (call->verb == VERB_APPLY)
        result = apply(snapshots, &id, call, outcome, &error);
    else if (call->verb == VERB_RECONCILE)
        result = reconcile(snapshots, &id, call, outcome, &error);
    else
        result = observe(snapshots, &id, resource, outcome, &error);
    if (result < 0) {
        log_error("cannot reach a snapshot", "error", error.message);
        outcome_explain(outcome, VERDICT_UNKNOWN, "storage_unavailable",
                        "the Host cannot reach its snapshots; its log has the cause");
    }
}

static void free_target(struct target *target)
{
    free(CONTAINER(target, struct greetings, target));
}

struct target *rendered_greeting_target(struct snapshots snapshots)
{
    struct greetings *greetings = xmalloc(sizeof *greetings);

    /* Calls mostly wait for the disk, and those that wait together share its syncs. */
    *greetings = (struct greetings){
        .target = {.name = "greetings",
                   .concurrency = 128,
                   .call = call_target,
                   .free = free_target},
        .snapshots = snapshots,
    };
    return &greetings->target;
}
