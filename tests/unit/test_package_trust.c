/* Bundles byte by byte, policies, and revocation chains. */
#include "json_check.h"
#include "package/der.h"
#include "package/revocation.h"

#include <sodium.h>
#include <unistd.h>

#define ENTRY "/verificationMaterial/tlogEntries/0"
#define DIGEST(digit)                                                                              \
    "'sha256:" digit "000000000000000000000000000000000000000000000000000000000000000'"

static const char statement_text[] =
    "{'apiVersion':'trust.forms.takoform.com/"
    "v1','kind':'FormPackageRevocation','sequence':1,'statementVersion':'1.0.0','packageDigest'"
    ":" DIGEST("1") ",'formRef':{'apiVersion':'notes.example','kind':'Note','definitionVersion':'0."
                    "1.0','schemaDigest':" DIGEST(
                        "2") "},'reasonCode':'contract-invalid','summary':'Wrong.','issuedAt':'"
                             "2026-01-02T03:04:05+09:00','effects':{'blockNewCreateOrUpdate':true,'"
                             "blockActivation':true,'retainBytesForObserveAndDelete':true}}";

static struct error error;
static struct pool pool;

/* A checkpoint after the genesis, signed by tests/client/test_trust_signer.py. */
static json_t *genesis_pin, *first, *signing;
static struct publisher publisher;

static struct str canonical(const json_t *value)
{
    AUTO_BUF text = {0};

    json_write_canonical(&text, value);
    return (struct str){pool_copy(&pool, text.ptr, text.len), text.len};
}

/* The canonical text of `value` once the object at `pointer` has those members. */
static struct str with(const json_t *value, const char *pointer, const char *changes)
{
    json_auto_t *copy = json_deep_copy(value);

    assert_int_equal(json_object_update_new(json_pointer_get(copy, pointer), json_of(changes)), 0);
    return canonical(copy);
}

static void assert_refused(const void *result, const char *cause)
{
    assert_null(result);
    assert_holds(error.message, cause);
}

static bool advances(struct str checkpoint, struct str bundle)
{
    AUTO_CHECKPOINT *next = checkpoint_advance(&publisher, checkpoint, bundle, genesis_pin, &error);

    return next != NULL;
}

TEST(changing_any_byte_of_a_checkpoint_is_caught)
{
    struct str text = canonical(first), bundle = canonical(json_object_get(signing, "bundle"));

    for (size_t i = 0; i < text.len; i++) {
        ((char *)text.ptr)[i] ^= 1 << i % 8;
        assert_false(advances(text, bundle));
        ((char *)text.ptr)[i] ^= 1 << i % 8;
    }
    assert_true(advances(text, bundle));
}

/* Changes each of the last `tail` bytes of a string in the bundle, decoded if it is base 64. */
static void assert_each_byte_counts(const char *pointer, size_t tail)
{
    json_auto_t *bundle = json_deep_copy(json_object_get(signing, "bundle"));
    json_t *field = json_pointer_get(bundle, pointer);
    struct str decoded = base64_decode(&pool, json_str(field)), text = canonical(first);
    size_t len = decoded.len ? decoded.len : json_string_length(field);
    unsigned char *bytes =
        pool_copy(&pool, decoded.len ? decoded.ptr : json_string_value(field), len);
    char encoded[4096];

    assert_true(len > 0);
    for (size_t i = len > tail ? len - tail : 0; i < len; i++) {
        bytes[i] ^= 1 << i % 7;
        json_string_setn_nocheck(field, (char *)bytes, len);
        if (decoded.len)
            json_string_set(field, sodium_bin2base64(encoded, sizeof encoded, bytes, len,
                                                     sodium_base64_VARIANT_ORIGINAL));
        if (advances(text, canonical(bundle)))
            fail_msg("byte %zu of %s may change", i, pointer);
        bytes[i] ^= 1 << i % 7;
    }
}

TEST(changing_any_byte_of_a_signature_or_a_proof_is_caught)
{
    static const char *const pointers[] = {
        "/messageSignature/signature",
        "/messageSignature/messageDigest/digest",
        ENTRY "/logId/keyId",
        ENTRY "/inclusionPromise/signedEntryTimestamp",
        ENTRY "/inclusionProof/rootHash",
        ENTRY "/inclusionProof/hashes/1",
        ENTRY "/inclusionProof/checkpoint/envelope",
        ENTRY "/inclusionProof/logIndex",
        ENTRY "/inclusionProof/treeSize",
        ENTRY "/integratedTime",
        ENTRY "/logIndex",
    };

    for (size_t i = 0; i < COUNT(pointers); i++)
        assert_each_byte_counts(pointers[i], SIZE_MAX);
    /* Both end in their issuer's signature. */
    assert_each_byte_counts("/verificationMaterial/certificate/rawBytes", 72);
    assert_each_byte_counts(
        "/verificationMaterial/timestampVerificationData/rfc3161Timestamps/0/signedTimestamp", 72);
}

TEST(a_bundle_has_a_message_signature_and_a_whole_proof)
{
    static const char *const cases[][3] = {
        {"", "{'dsseEnvelope':{}}", "/dsseEnvelope"},
        {"/verificationMaterial", "{'tlogEntries':[]}", "/tlogEntries"},
        {"/verificationMaterial/certificate", "{'rawBytes':'MIT/////'}", "malformed"},
        {ENTRY, "{'inclusionProof':null}", "/inclusionProof"},
        {ENTRY "/inclusionProof", "{'hashes':[]}", "does not lead to its root"},
        {ENTRY "/inclusionProof/checkpoint", "{'envelope':''}", "has not signed the size"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_false(advances(canonical(first),
                              with(json_object_get(signing, "bundle"), cases[i][0], cases[i][1])));
        assert_holds(error.message, cases[i][2]);
    }
}

TEST(a_policy_names_one_publisher_exactly)
{
    static const char *const cases[] = {
        "{'oidcIssuer':'issuer.example'}",
        "{'oidcIssuer':'https://a@issuer.example'}",
        "{'oidcIssuer':'https://issuer.example?a'}",
        "{'sourceRepository':'https://git.example/publisher/'}",
        "{'sourceRepository':'https://git.example/publisher/form'}",
        "{'workflow':'https://git.example/publisher/forms/a@b'}",
        "{'ref':'refs/heads'}",
        "{'ref':'refs/heads/*'}",
        "{'ref':'refs/../main'}",
        "{'ref':'refs/heads//a'}",
        "{'ref':'refs/heads/a b'}",
        "{'official':true}",
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_PUBLISHER other = {0};

        assert_int_equal(publisher_parse(&other, with(publisher.policy, "", cases[i]),
                                         canonical(publisher.root), &error),
                         -1);
        assert_holds(error.message, "the publisher policy: /");
    }
}

TEST(statements_and_checkpoints_follow_their_rules)
{
    static const char *const statements[] = {
        "{'statementVersion':'0.0.0'}",
        "{'sequence':0}",
        "{'issuedAt':'2026-01-02T03:04:05\\u000009:00'}",
        "{'effects':{}}",
        "{'advisoryUrl':'http://a.example'}",
        "{'issuedAt':'2026-02-30T00:00:00Z'}",
        "{'issuedAt':'2026-01-02T03:04:05'}",
    };
    static const char *const checkpoints[][2] = {
        {"", "{'sequence':2}"},
        {"", "{'checkpointVersion':'2.0.0'}"},
        {"", "{'previousCheckpointDigest':null}"},
        {"", "{'apiVersion':'trust.forms.takoform.com/v1alpha1'}"},
        {"/entries/0", "{'sequence':2}"},
        {"/entries/0/formRef", "{'apiVersion':'forms.takoform.com/v1alpha1'}"},
    };
    json_auto_t *statement = json_of(statement_text);
    AUTO_FREE char *spaced = xasprintf("%s\n", canonical(statement).ptr),
                   *padded = xasprintf(" %s", canonical(first).ptr);

    for (size_t i = 0; i < COUNT(statements); i++)
        assert_refused(revocation_entry(with(statement, "", statements[i]), &error), "/");
    for (size_t i = 0; i < COUNT(checkpoints); i++)
        assert_refused(
            revocation_parse_checkpoint(with(first, checkpoints[i][0], checkpoints[i][1]), &error),
            "/");
    assert_refused(revocation_entry(str_of(spaced), &error), "not canonical");
    assert_refused(revocation_parse_checkpoint(str_of(padded), &error), "not canonical");
}

TEST(a_successor_keeps_every_entry)
{
    json_auto_t *statement = json_of(statement_text);
    json_auto_t *repeat = revocation_entry(with(statement, "", "{'sequence':2}"), &error);
    json_auto_t *entry =
        revocation_entry(with(statement, "", "{'sequence':2,'statementVersion':'0.5.0'}"), &error);
    json_auto_t *second = revocation_append(first, entry, &error);
    json_auto_t *pin = revocation_next_pin(first, genesis_pin, &error);
    json_auto_t *next = revocation_next_pin(second, pin, &error);
    json_auto_t *rewritten = revocation_parse_checkpoint(
        with(second, "/entries/0", "{'packageDigest':" DIGEST("3") "}"), &error);

    assert_non_null(next);
    assert_refused(revocation_append(first, repeat, &error), "repeats");
    assert_refused(revocation_next_pin(rewritten, pin, &error), "rewrites");
}

TEST(a_checkpoint_answers_for_its_own_profile_alone)
{
    AUTO_CHECKPOINT *checkpoint =
        checkpoint_advance(&publisher, canonical(first),
                           canonical(json_object_get(signing, "bundle")), genesis_pin, &error);
    json_auto_t *legacy = json_of("{'apiVersion':'forms.takoform.com/v1alpha1'}");

    assert_int_equal(checkpoint_revokes(checkpoint, legacy, "sha256:", &error), -1);
    assert_holds(error.message, "does not cover");
}

TEST(the_vectors_give_their_digests_and_chain_in_one_order)
{
    if (access(VECTORS "form-packages", F_OK) < 0)
        skip(); /* before anything is allocated, since it runs no cleanup */

    json_auto_t *checkpoints = json_array(), *pins = json_array(), *entry = NULL;
    AUTO_BUF text = {0};
    json_t *item;
    size_t i;

    read_whole(&text, VECTORS "form-packages/expected.json");
    json_auto_t *expected = parsed(buf_str(&text), 0);
    json_array_foreach(json_object_get(expected, "revocation"), i, item) {
        AUTO_FREE char *path = xasprintf(VECTORS "form-packages/%s", json_get_text(item, "path"));
        size_t count = json_array_size(pins);

        buf_truncate(&text, 0);
        read_whole(&text, path);
        json_auto_t *document = parsed(buf_str(&text), 0);
        if (strstr(path, "/statement")) {
            json_decref(entry);
            entry = revocation_entry(canonical(document), &error);
            assert_true(
                member_is(entry, "statementDigest", json_get_text(item, "canonicalDigest")));
            continue;
        }
        json_t *checkpoint = revocation_parse_checkpoint(canonical(document), &error);
        json_t *pin = revocation_next_pin(
            checkpoint, count % 2 ? json_array_get(pins, count - 1) : NULL, &error);
        const json_t *entries = json_object_get(checkpoint, "entries");
        assert_true(member_is(pin, "digest", json_get_text(item, "canonicalDigest")));
        assert_true(member_is(pin, "entriesDigest", json_get_text(item, "entriesDigest")));
        assert_true(json_same(entry, json_array_get(entries, json_array_size(entries) - 1)));
        json_array_append_new(checkpoints, checkpoint);
        json_array_append_new(pins, pin);
    }

    /* Two chains of two. The fifth pin is none. */
    assert_int_equal(json_array_size(pins), 4);
    json_array_foreach(checkpoints, i, item) {
        for (size_t held = 0; held < 5; held++) {
            json_auto_t *next = revocation_next_pin(item, json_array_get(pins, held), &error);

            assert_int_equal(next != NULL, held == (i % 2 ? i - 1 : 4));
        }
    }
}

static int sign(__attribute__((unused)) void **state)
{
    json_auto_t *statement = json_of(statement_text),
                *genesis = revocation_append(NULL, NULL, &error);
    json_auto_t *entry = revocation_entry(canonical(statement), &error);
    AUTO_BUF answer = {0};

    genesis_pin = revocation_next_pin(genesis, NULL, &error);
    assert_string_equal(json_get_text(genesis_pin, "digest"),
                        "sha256:35c5c4cdc6cd6c4beaec8ba273091be10ae02c0d6f49861f97062fd59f9e8f66");
    first = revocation_append(genesis, entry, &error);
    setenv("SUBJECT", canonical(first).ptr, 1);

    const char *command =
        "printf %s \"$SUBJECT\" | /usr/bin/python3 tests/client/test_trust_signer.py";
    FILE *signer = popen(command, "r"); /* NOLINT(cert-env33-c): it is a constant */
    assert_non_null(signer);
    assert_int_equal(file_read_fd(&answer, fileno(signer), "the signer", MIB, &error), 0);
    assert_int_equal(pclose(signer), 0);
    signing = parsed(buf_str(&answer), 0);
    return publisher_parse(&publisher, canonical(json_object_get(signing, "policy")),
                           canonical(json_object_get(signing, "root")), &error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changing_any_byte_of_a_checkpoint_is_caught),
        cmocka_unit_test(changing_any_byte_of_a_signature_or_a_proof_is_caught),
        cmocka_unit_test(a_bundle_has_a_message_signature_and_a_whole_proof),
        cmocka_unit_test(a_policy_names_one_publisher_exactly),
        cmocka_unit_test(statements_and_checkpoints_follow_their_rules),
        cmocka_unit_test(a_successor_keeps_every_entry),
        cmocka_unit_test(a_checkpoint_answers_for_its_own_profile_alone),
        cmocka_unit_test(the_vectors_give_their_digests_and_chain_in_one_order),
    };

    return cmocka_run_group_tests(tests, sign, NULL);
}
