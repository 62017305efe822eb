#include "package/trust.h"

#include "package/sigstore.h"

/* How a SubjectPublicKeyInfo for ECDSA on P-256 starts. */
#define P256_KEY                                                                                   \
    "\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"

int publisher_parse(struct publisher *out, struct str policy, struct str root, struct error *error)
{
    if (!(out->policy = document_parse_as("policy", policy, error)))
        return error_prefix(error, "the publisher policy");

    const char *below = after_prefix(json_get_text(out->policy, "workflow"),
                                     json_get_text(out->policy, "sourceRepository"));
    if (!below || *below != '/')
        return error_set(
            error, "the publisher policy: /workflow must start with sourceRepository and a /");
    if (!(out->root = document_parse_as("trustedRoot", root, error)))
        return error_prefix(error, "the trusted root");
    out->root_digest = digest_bytes(root);
    return 0;
}

void publisher_free(struct publisher *publisher)
{
    json_decref(publisher->policy);
    json_decref(publisher->root);
}

static int check_signature(struct evidence *e, const json_t *bundle, struct str subject)
{
    e->material = json_object_get(bundle, "verificationMaterial");
    e->certificate = base64_at(&e->pool, e->material, "/certificate/rawBytes");
    e->signature = base64_at(&e->pool, bundle, "/messageSignature/signature");
    e->subject = sha256(subject);

    struct str key = certificate_key_info(e->certificate), start = key;
    if (subject.len == 0 ||
        !str_equal(base64_at(&e->pool, bundle, "/messageSignature/messageDigest/digest"),
                   HASH_STR(e->subject)))
        return error_set(e->error, "it signs something other than %s", digest_bytes(subject).text);
    if (!str_equal(bytes_take(&start, sizeof P256_KEY - 1), STR(P256_KEY)))
        return error_set(e->error, "the certificate is malformed, or its key is not ECDSA P-256");
    if (!key_signed(key, subject, e->signature))
        return error_set(e->error, "the signature was not made with the certificate's key");
    return 0;
}

static void evidence_free(struct evidence *e)
{
    pool_free(&e->pool);
}

json_t *publisher_verify(const struct publisher *publisher, struct str subject, struct str bundle,
                         struct error *error)
{
    const json_t *policy = publisher->policy;
    CLEANUP(evidence_free)
    struct evidence e = {
        .root = publisher->root, .signed_at = {INT64_MAX, INT64_MIN}, .error = error};
    AUTO_FREE char *identity =
        xasprintf("%s@%s", json_get_text(policy, "workflow"), json_get_text(policy, "ref"));
    json_auto_t *document = document_parse_as("bundle", bundle, error);
    json_auto_t *report =
        json_pack("{ss ss ss ss ss sb si}", "status", "verified", "subjectDigest",
                  digest_bytes(subject).text, "bundleDigest", digest_bytes(bundle).text,
                  "trustedRootDigest", publisher->root_digest.text, "publisherIdentity", identity,
                  "transparencyLogVerified", true, "transparencyLogThreshold", 1);

    if (!document || check_signature(&e, document, subject) < 0 || timestamps_check(&e) < 0 ||
        log_entries_check(&e) < 0 || leaf_check(&e, policy, identity, report) < 0) {
        error_prefix(error, "the bundle");
        return NULL;
    }
    json_object_update(report, publisher->policy);
    json_object_del(report, "apiVersion");
    json_object_del(report, "kind");
    return TAKE(report);
}
