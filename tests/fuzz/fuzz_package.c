/* A Form Package's documents and its publisher's evidence. The first byte says which it is. */
#include "base/file.h"
#include "fuzz.h"
#include "package/revocation.h"
#include "package/sigstore.h"

#include <unistd.h>

#define VECTORS "../shared/vectors/form-packages/"

/* Real evidence, where the public vectors are at hand. An input replaces one part of it. */
static json_t *root, *policy, *bundle;

static json_t *load(const char *path)
{
    AUTO_BUF text = {0};
    struct error error;

    return file_read(&text, path, MIB, &error) < 0 ? NULL : document_parse(buf_str(&text), &error);
}

static void seed_der(char kind, const char *pointer)
{
    AUTO_POOL pool = {0};
    AUTO_BUF input = {0};

    buf_putc(&input, kind);
    buf_put(&input, base64_at(&pool, json_object_get(bundle, "verificationMaterial"), pointer));
    seed(buf_str(&input));
}

void fuzz_start(void)
{
    seed(
        STR("D{\"apiVersion\":\"forms.a.example\",\"kind\":\"A\",\"definitionVersion\":\"1.0.0\","
            "\"title\":\"A\",\"role\":\"identity\",\"requiresHostApi\":\"forms.takoform.com/v1\","
            "\"lifecycleCapabilities\":[\"create\",\"read\",\"delete\"],\"desiredSchema\":{"
            "\"$schema\":\"https://json-schema.org/draft/2020-12/schema\",\"type\":\"object\","
            "\"additionalProperties\":false,\"properties\":{\"a\":{\"type\":\"string\","
            "\"pattern\":\"(?i)^[[:alpha:]]\\\\pL\\\\z\",\"format\":\"date-time\"}}}}\0{\"a\":1}"));
    seed(STR("C\x30\x05\x30\x03\x02\x01\x01"));
    seed(STR("Eab\xc3\xa9"
             "YQ=="));
    if (access(VECTORS, F_OK) < 0)
        return;
    root = load(VECTORS "trust/trusted-root.json");
    policy = load(VECTORS "trust/publisher-policy.json");
    bundle = load(VECTORS "trust/dns-record-1.0.0.sigstore.json");
    seed_files("D", VECTORS "packages/v1alpha5/*/definition.json", "");
    seed_files("R", VECTORS "revocation/*/*.json", "");
    seed_files("B", VECTORS "trust/dns-record-1.0.0.sigstore.json", "");
    seed_der('C', "/certificate/rawBytes");
    seed_der('T', "/timestampVerificationData/rfc3161Timestamps/0/signedTimestamp");
}

static void read_definition(struct str input, struct error *error)
{
    CLEANUP(definition_free)
    struct definition definition = {.document = document_parse(take_until(&input, '\0'), error)};
    json_auto_t *payload = document_parse(input, error);

    if (definition.document && definition_check(&definition, PACKAGE_PROFILE, error) == 0 &&
        payload)
        definition_check_payload(&definition, "fixtures/desired.json", payload, error);
}

static void read_revocation(struct str input, struct error *error)
{
    json_auto_t *checkpoint = revocation_parse_checkpoint(input, error);

    json_decref(revocation_entry(input, error));
    if (checkpoint)
        json_decref(revocation_next_pin(checkpoint, NULL, error));
}

/* DER has one spelling of each element. */
static void check_der(struct str rest, int depth)
{
    for (struct der element; (element = der_take(&rest, DER_ANY)).whole.ptr;) {
        AUTO_BUF again = {0};

        der_put(&again, (unsigned char)element.whole.ptr[0], element.content);
        assert(str_equal(buf_str(&again), element.whole));
        if (depth > 0)
            check_der(element.content, depth - 1);
    }
}

/* So has base 64. */
static void check_base64(struct str text)
{
    AUTO_POOL pool = {0};
    AUTO_BUF again = {0};

    buf_put_base64(&again, base64_decode(&pool, text));
    assert(again.len == 0 || str_equal(buf_str(&again), text));
}

/* Each check runs whatever the others say, so that a bad signature hides no parser. */
static void weigh(char kind, struct str input, struct error *error)
{
    json_auto_t *document =
        kind == 'B' ? document_parse_as("bundle", input, error) : json_deep_copy(bundle);
    json_auto_t *report = json_object();
    struct evidence e = {root, json_object_get(document, "verificationMaterial"),
                         .signed_at = {INT64_MAX, INT64_MIN}, .error = error};
    AUTO_BUF encoded = {0};

    if (!document || !root)
        return;
    buf_put_base64(&encoded, input);
    if (kind == 'T')
        json_string_set(json_pointer_get(e.material, "/timestampVerificationData/"
                                                     "rfc3161Timestamps/0/signedTimestamp"),
                        buf_str(&encoded).ptr);
    struct str digest = base64_at(&e.pool, document, "/messageSignature/messageDigest/digest");
    if (digest.len == sizeof e.subject)
        memcpy(&e.subject, digest.ptr, digest.len);
    e.signature = base64_at(&e.pool, document, "/messageSignature/signature");
    e.certificate = kind == 'C' ? input : base64_at(&e.pool, e.material, "/certificate/rawBytes");
    certificate_key_info(e.certificate);
    timestamps_check(&e);
    log_entries_check(&e);
    leaf_check(&e, policy, "", report);
    pool_free(&e.pool);
}

void fuzz_one(struct str input)
{
    char kind = (char)bytes_number(bytes_take(&input, 1));
    struct error error = {0};

    if (kind == 'E')
        check_base64(input);
    if (kind == 'D')
        read_definition(input, &error);
    if (kind == 'R')
        read_revocation(input, &error);
    if (kind == 'C' || kind == 'T')
        check_der(input, 8);
    if (kind == 'B' || kind == 'C' || kind == 'T')
        weigh(kind, input, &error);
}
