/* A bundle's entries in a transparency log: what they hold, their proof, and the log's promise. */
#include "package/sigstore.h"

enum {
    KEY_HINT_BYTES = 4,
    MAX_NOTE_SIGNATURES = 32
};

/* Protobuf's JSON has 64-bit numbers as strings, and leaves out a zero. */
static int64_t decimal(const json_t *object, const char *key)
{
    int64_t number = 0;

    str_to_uint(member_str(object, key), INT64_MAX, &number);
    return number;
}

static bool is_pem_of(struct str pem, struct str certificate)
{
    gnutls_datum_t der = {0};
    bool same = gnutls_pem_base64_decode2("CERTIFICATE", DATUM(pem), &der) >= 0 &&
                str_equal(datum_str(der), certificate);

    gnutls_free(der.data);
    return same;
}

static bool body_matches(struct evidence *e, const json_t *entry, struct str text)
{
    json_auto_t *body = document_parse(text, e->error);
    const json_t *spec = json_object_get(body, "spec");
    const char *version = json_get_text(json_object_get(entry, "kindVersion"), "version");
    AUTO_BUF hex = {0};

    if (!member_is(body, "kind", "hashedrekord") || !member_is(body, "apiVersion", version))
        return false;
    if (streq(version, "0.0.2")) {
        spec = json_object_get(spec, "hashedRekordV002");
        return member_is(json_object_get(spec, "data"), "algorithm", "SHA2_256") &&
               str_equal(base64_at(&e->pool, spec, "/data/digest"), HASH_STR(e->subject)) &&
               str_equal(base64_at(&e->pool, spec, "/signature/content"), e->signature) &&
               str_equal(base64_at(&e->pool, spec, "/signature/verifier/x509Certificate/rawBytes"),
                         e->certificate);
    }

    const json_t *hash = json_pointer_get(spec, "/data/hash");
    buf_put_hex(&hex, e->subject.bytes, sizeof e->subject.bytes);
    return member_is(hash, "algorithm", "sha256") && member_is(hash, "value", hex.ptr) &&
           str_equal(base64_at(&e->pool, spec, "/signature/content"), e->signature) &&
           is_pem_of(base64_at(&e->pool, spec, "/signature/publicKey/content"), e->certificate);
}

static struct hash tree_hash(char prefix, struct str left, struct str right)
{
    AUTO_BUF bytes = {0};

    buf_putc(&bytes, prefix);
    buf_put(&bytes, left);
    buf_put(&bytes, right);
    return sha256(buf_str(&bytes));
}

/* RFC 6962: a node has a sibling at each level where it is not the last and a left child. */
static bool is_included(struct evidence *e, const json_t *proof, struct str body)
{
    const json_t *path = json_object_get(proof, "hashes");
    int64_t index = decimal(proof, "logIndex"), last = decimal(proof, "treeSize") - 1;
    struct hash hash = tree_hash(0, body, STR(""));
    size_t used = 0;

    if (index > last)
        return false;
    for (; last > 0; index /= 2, last /= 2) {
        if (index == last && index % 2 == 0)
            continue;

        struct str sibling = base64_decode(&e->pool, json_str(json_array_get(path, used++)));
        if (sibling.len != sizeof hash.bytes)
            return false;
        hash = index % 2 ? tree_hash(1, sibling, HASH_STR(hash))
                         : tree_hash(1, HASH_STR(hash), sibling);
    }
    return used == json_array_size(path) &&
           str_equal(base64_at(&e->pool, proof, "/rootHash"), HASH_STR(hash));
}

/* Takes the text up to `mark`, and the mark. Without one, all of `rest` is dropped. */
static struct str take_until(struct str *rest, const char *mark)
{
    const char *end = rest->ptr ? memmem(rest->ptr, rest->len, mark, strlen(mark)) : NULL;
    struct str taken = bytes_take(rest, end ? (size_t)(end - rest->ptr) : SIZE_MAX);

    bytes_take(rest, strlen(mark));
    return taken;
}

/* A note is an origin, a size and a root, a blank line, and lines of "— NAME SIGNATURE". */
static bool note_is_signed(struct evidence *e, const json_t *proof, const json_t *key,
                           struct str id)
{
    struct str rest = json_str(json_pointer_get(proof, "/checkpoint/envelope"));
    struct str text = take_until(&rest, "\n\n");

    text.len += text.ptr != NULL;
    struct str lines = text, origin = take_until(&lines, "\n");
    if (!str_equal(take_until(&lines, "\n"), member_str(proof, "treeSize")) ||
        !str_equal(take_until(&lines, "\n"), member_str(proof, "rootHash")))
        return false;

    struct str words = origin, name = take_until(&words, " ");
    for (int i = 0; i < MAX_NOTE_SIGNATURES && rest.len; i++) {
        struct str line = take_until(&rest, "\n");

        if (!str_equal(take_until(&line, " "), STR("—")) ||
            !str_equal(take_until(&line, " "), name.ptr ? name : origin))
            continue;

        struct str signature = base64_decode(&e->pool, line);
        if (str_equal(bytes_take(&signature, KEY_HINT_BYTES), (struct str){id.ptr, KEY_HINT_BYTES}))
            return authority_log_signed(e, key, text, signature);
    }
    return false;
}

static bool promise_is_signed(struct evidence *e, const json_t *entry, const json_t *key,
                              struct str id)
{
    AUTO_BUF hex = {0};
    AUTO_BUF text = {0};

    buf_put_hex(&hex, id.ptr, id.len);
    json_auto_t *promise =
        json_pack("{sO sI ss sI}", "body", json_object_get(entry, "canonicalizedBody"),
                  "integratedTime", (json_int_t)decimal(entry, "integratedTime"), "logID", hex.ptr,
                  "logIndex", (json_int_t)decimal(entry, "logIndex"));
    json_write_canonical(&text, promise);
    return authority_log_signed(
        e, key, buf_str(&text),
        base64_at(&e->pool, entry, "/inclusionPromise/signedEntryTimestamp"));
}

static int check_entry(struct evidence *e, const json_t *entry, const json_t *key, struct str id)
{
    const json_t *proof = json_object_get(entry, "inclusionProof");
    struct str body = base64_at(&e->pool, entry, "/canonicalizedBody");
    int64_t time = decimal(entry, "integratedTime");

    if (!body_matches(e, entry, body))
        return error_set(e->error,
                         "the log entry is not for this subject, signature and certificate");
    if (!is_included(e, proof, body))
        return error_set(e->error, "the inclusion proof does not lead to its root hash");
    if (!note_is_signed(e, proof, key, id))
        return error_set(e->error,
                         "the log has not signed the size and root of the inclusion proof");
    if (!json_object_get(entry, "inclusionPromise"))
        return 0;
    if (!promise_is_signed(e, entry, key, id))
        return error_set(e->error, "the log has not signed the time of the entry");
    if (authority_covers(key, (struct period){time, time}))
        evidence_add_time(e, time);
    return 0;
}

int log_entries_check(struct evidence *e)
{
    json_auto_t *keys = json_array();
    json_t *item;
    size_t i;

    json_array_foreach(json_object_get(e->material, "tlogEntries"), i, item) {
        struct str id = base64_at(&e->pool, item, "/logId/keyId");
        const json_t *key = authority_find_log(e, "tlogs", id);

        if (key && check_entry(e, item, key, id) < 0)
            return -1;
        json_array_append(keys, (json_t *)key);
    }
    if (json_array_size(keys) == 0)
        return error_set(e->error, "no entry is from a log that the trusted root names");
    if (e->signed_at.first > e->signed_at.last)
        return error_set(
            e->error,
            "no log or timestamp authority that was trusted then vouches for the time of signing");
    json_array_foreach(keys, i, item)
        if (authority_covers(item, e->signed_at))
            return 0;
    return error_set(e->error, "the log's key was not trusted at the time of signing");
}
