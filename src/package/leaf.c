/* The signer's certificate: its chain, its proof of being logged, and whom it names. */
#include "package/sigstore.h"

#define DER_OID_ALT_NAME "\x55\x1d\x11"
#define DER_OID_SCT_LIST "\x2b\x06\x01\x04\x01\xd6\x79\x02\x04\x02"
#define DER_OID_FULCIO "\x2b\x06\x01\x04\x01\x83\xbf\x30\x01" /* 1.3.6.1.4.1.57264.1 */

/* The fields of a TBSCertificate. */
static struct str signed_fields(struct str certificate)
{
    struct str parts = der_only(certificate, DER_SEQUENCE);

    return der_take(&parts, DER_SEQUENCE).content;
}

struct str certificate_key_info(struct str certificate)
{
    struct str fields = signed_fields(certificate);

    /* The version, serial number, algorithm, issuer, validity and subject. */
    for (int i = 0; i < 6; i++)
        der_take(&fields, DER_ANY);
    return der_take(&fields, DER_SEQUENCE).whole;
}

/* The value of an extension. Unless it is NULL, `without` gets the TBSCertificate that lacks it. */
static struct str extension(struct str certificate, struct str oid, struct buf *without)
{
    struct str fields = signed_fields(certificate), rest = fields, value = {0};
    struct der field = {0};
    AUTO_BUF others = {0};
    AUTO_BUF list = {0};

    while (rest.len && (field = der_take(&rest, DER_ANY)).whole.ptr)
        continue;
    rest = der_only(der_only(field.whole, DER_EXTENSIONS), DER_SEQUENCE);
    for (struct der item; (item = der_take(&rest, DER_SEQUENCE)).whole.ptr;) {
        if (!str_equal(der_take(&item.content, DER_OID).content, oid)) {
            buf_put(&others, item.whole);
            continue;
        }
        der_take(&item.content, DER_BOOLEAN); /* critical */
        value = der_only(item.content, DER_OCTETS);
    }
    if (without) {
        der_put(&list, DER_SEQUENCE, buf_str(&others));
        buf_truncate(&others, 0);
        buf_add(&others, fields.ptr, fields.len - field.whole.len);
        der_put(&others, DER_EXTENSIONS, buf_str(&list));
        der_put(without, DER_SEQUENCE, buf_str(&others));
    }
    return value;
}

/* A TLS vector with a length of two bytes. */
static struct str take_vector(struct str *rest)
{
    return bytes_take(rest, bytes_number(bytes_take(rest, 2)));
}

/* RFC 6962, section 3.2. */
static bool sct_holds(struct evidence *e, struct str sct, struct str issuer,
                      struct str precertificate)
{
    struct str version = bytes_take(&sct, 1), id = bytes_take(&sct, sizeof(struct hash));
    struct str time = bytes_take(&sct, 8), extensions = take_vector(&sct);
    const json_t *key = authority_find_log(e, "ctlogs", id);
    struct hash issuer_key = sha256(certificate_key_info(issuer));
    int64_t seconds = (int64_t)(bytes_number(time) / 1000);
    AUTO_BUF data = {0};

    if (!key || bytes_number(version) != 0 ||
        !authority_covers(key, (struct period){seconds, seconds}))
        return false;
    bytes_put_number(&data, 0, 2); /* version 1, a certificate's timestamp */
    buf_put(&data, time);
    bytes_put_number(&data, 1, 2); /* of a precertificate */
    buf_put(&data, HASH_STR(issuer_key));
    bytes_put_number(&data, precertificate.len, 3);
    buf_put(&data, precertificate);
    bytes_put_number(&data, extensions.len, 2);
    buf_put(&data, extensions);
    bytes_take(&sct, 2); /* the algorithms, which the log's key decides */
    return authority_log_signed(e, key, buf_str(&data), take_vector(&sct));
}

static int check_logged(struct evidence *e, struct str issuer)
{
    AUTO_BUF precertificate = {0};
    struct str value =
        der_only(extension(e->certificate, STR(DER_OID_SCT_LIST), &precertificate), DER_OCTETS);

    for (struct str list = take_vector(&value); list.len;)
        if (sct_holds(e, take_vector(&list), issuer, buf_str(&precertificate)))
            return 0;
    return error_set(e->error,
                     "the certificate has no valid timestamp from a trusted certificate log");
}

static int check_chain(struct evidence *e)
{
    json_t *authority;
    size_t i;

    json_array_foreach(json_object_get(e->root, "certificateAuthorities"), i, authority) {
        AUTO_CHAIN chain = {0};

        if (authority_covers(authority, e->signed_at) && chain_add(&chain, e->certificate) &&
            chain_add_authority(&chain, e, authority) &&
            chain_holds(&chain, e->signed_at, GNUTLS_KP_CODE_SIGNING))
            return check_logged(
                e, base64_at(&e->pool, authority, "/certChain/certificates/0/rawBytes"));
    }
    return error_set(e->error, "the certificate was not valid for signing code, under a trusted "
                               "authority, at the time of signing");
}

static struct str fulcio_field(struct evidence *e, char number)
{
    char oid[] = DER_OID_FULCIO;

    oid[sizeof oid - 1] = number;
    return der_only(extension(e->certificate, (struct str){oid, sizeof oid}, NULL), DER_UTF8);
}

static int check_field(struct evidence *e, const char *name, struct str found, const char *wanted)
{
    if (str_equal(found, str_of(wanted)))
        return 0;
    return error_set(e->error, "the certificate's %s is \"%.*s\", but the policy needs \"%s\"",
                     name, (int)found.len, found.ptr ? found.ptr : "", wanted);
}

static int add_commit(struct evidence *e, json_t *report, const char *name, char number)
{
    struct str found = fulcio_field(e, number);
    const char *commit = pool_copy(&e->pool, found.ptr ? found.ptr : "", found.len);

    if (found.len != 40 || strspn(commit, "0123456789abcdef") != 40 || strspn(commit, "0") == 40)
        return error_set(e->error,
                         "the certificate's %s is not a commit of 40 lower-case hex digits", name);
    return json_object_set_new(report, name, json_string(commit));
}

int leaf_check(struct evidence *e, const json_t *policy, const char *identity, json_t *report)
{
    struct str names =
        der_only(extension(e->certificate, STR(DER_OID_ALT_NAME), NULL), DER_SEQUENCE);

    if (check_chain(e) < 0 || check_field(e, "identity", der_only(names, DER_URI), identity) < 0 ||
        check_field(e, "build signer", fulcio_field(e, 9), identity) < 0 ||
        check_field(e, "issuer", fulcio_field(e, 8), json_get_text(policy, "oidcIssuer")) < 0 ||
        check_field(e, "repository", fulcio_field(e, 12),
                    json_get_text(policy, "sourceRepository")) < 0 ||
        check_field(e, "ref", fulcio_field(e, 14), json_get_text(policy, "ref")) < 0 ||
        add_commit(e, report, "sourceCommit", 13) < 0 ||
        add_commit(e, report, "workflowCommit", 10) < 0)
        return -1;
    return add_commit(e, report, "buildConfigCommit", 19);
}
