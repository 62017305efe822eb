/* RFC 3161 timestamps over a bundle's signature. */
#include "base/clock.h"
#include "package/sigstore.h"

#include <gnutls/pkcs7.h>

#define OID_TIMESTAMP_INFO "1.2.840.113549.1.9.16.1.4"
#define DER_OID_SHA256 "\x60\x86\x48\x01\x65\x03\x04\x02\x01"

static void token_free(gnutls_pkcs7_t *token)
{
    gnutls_pkcs7_deinit(*token);
}

/* Reads the time from a TSTInfo, if it is about this signature. */
static bool read_info(struct str info, struct str signature, int64_t *time)
{
    struct str fields = der_only(info, DER_SEQUENCE);
    struct hash expected = sha256(signature);

    der_take(&fields, DER_INTEGER); /* version */
    der_take(&fields, DER_OID);     /* policy */
    struct str imprint = der_take(&fields, DER_SEQUENCE).content;
    struct str algorithm = der_take(&imprint, DER_SEQUENCE).content;
    der_take(&fields, DER_INTEGER); /* serial number */
    struct str when = der_take(&fields, DER_TIME).content;

    if (when.len < strlen("YYYYMMDDhhmmssZ") ||
        !str_equal(der_take(&algorithm, DER_OID).content, STR(DER_OID_SHA256)) ||
        !str_equal(der_only(imprint, DER_OCTETS), HASH_STR(expected)))
        return false;

    const char *t = when.ptr;
    AUTO_FREE char *text = xasprintf("%.4s-%.2s-%.2sT%.2s:%.2s:%.*s", t, t + 4, t + 6, t + 8,
                                     t + 10, (int)when.len - 12, t + 12);
    return time_parse(str_of(text), time);
}

static bool read_time(gnutls_pkcs7_t token, struct str signature, int64_t *time)
{
    const char *type = gnutls_pkcs7_get_embedded_data_oid(token);
    gnutls_datum_t info = {0};
    bool read = type && streq(type, OID_TIMESTAMP_INFO) &&
                gnutls_pkcs7_get_embedded_data(token, 0, &info) >= 0 &&
                read_info(datum_str(info), signature, time);

    gnutls_free(info.data);
    return read;
}

static bool names_signer(gnutls_pkcs7_t token, gnutls_x509_crt_t signer)
{
    gnutls_pkcs7_signature_info_st info;
    char serial[64];
    size_t len = sizeof serial;

    if (gnutls_pkcs7_get_signature_info(token, 0, &info) < 0)
        return false;

    bool named = gnutls_x509_crt_get_serial(signer, serial, &len) >= 0 &&
                 str_equal(datum_str(info.signer_serial), (struct str){serial, len});
    gnutls_pkcs7_signature_info_deinit(&info);
    return named;
}

static int check_response(struct evidence *e, struct str response)
{
    CLEANUP(token_free) gnutls_pkcs7_t token = NULL;
    struct str fields = der_only(response, DER_SEQUENCE);
    struct str status = der_take(&fields, DER_SEQUENCE).content;
    struct str granted = der_take(&status, DER_INTEGER).content;
    bool named = false, genuine = false;
    json_t *authority;
    int64_t time;
    size_t i;

    if (granted.len != 1 || bytes_number(granted) > 1 || gnutls_pkcs7_init(&token) < 0 ||
        gnutls_pkcs7_import(token, DATUM(fields), GNUTLS_X509_FMT_DER) < 0)
        return error_set(e->error, "a timestamp is not a granted RFC 3161 response");
    json_array_foreach(json_object_get(e->root, "timestampAuthorities"), i, authority) {
        AUTO_CHAIN chain = {0};

        if (!chain_add_authority(&chain, e, authority) ||
            !names_signer(token, chain.certificates[0]))
            continue;
        named = true;
        if (gnutls_pkcs7_verify_direct(token, chain.certificates[0], 0, NULL, 0) < 0 ||
            !read_time(token, e->signature, &time))
            continue;

        struct period moment = {time, time};
        if (authority_covers(authority, moment) &&
            chain_holds(&chain, moment, GNUTLS_KP_TIME_STAMPING))
            evidence_add_time(e, time);
        genuine = true;
    }
    return named && !genuine
               ? error_set(e->error, "a timestamp is not its authority's word on this signature")
               : 0;
}

int timestamps_check(struct evidence *e)
{
    const json_t *list =
        json_pointer_get(e->material, "/timestampVerificationData/rfc3161Timestamps");

    for (size_t i = 0; i < json_array_size(list); i++)
        if (check_response(e, base64_at(&e->pool, json_array_get(list, i), "/signedTimestamp")) < 0)
            return -1;
    return 0;
}
