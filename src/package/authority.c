/* The logs and authorities that a trusted root names, and what they have signed. */
#include "base/clock.h"
#include "package/sigstore.h"

bool authority_covers(const json_t *holder, struct period period)
{
    const json_t *range = json_object_get(holder, "validFor"), *end = json_object_get(range, "end");
    int64_t first, last = INT64_MAX;

    return time_parse(member_str(range, "start"), &first) &&
           (!end || json_is_null(end) || time_parse(json_str(end), &last)) &&
           first <= period.first && period.last <= last;
}

const json_t *authority_find_log(struct evidence *e, const char *list, struct str id)
{
    json_t *log;
    size_t i;

    json_array_foreach(json_object_get(e->root, list), i, log)
        if (id.len == sizeof(struct hash) &&
            str_equal(base64_at(&e->pool, log, "/logId/keyId"), id))
            return json_object_get(log, "publicKey");
    return NULL;
}

bool key_signed(struct str key_info, struct str data, struct str signature)
{
    gnutls_pubkey_t key;
    unsigned bits = 0;

    if (gnutls_pubkey_init(&key) < 0)
        return false;

    int kind = gnutls_pubkey_import(key, DATUM(key_info), GNUTLS_X509_FMT_DER) < 0
                   ? GNUTLS_PK_UNKNOWN
                   : gnutls_pubkey_get_pk_algorithm(key, &bits);
    gnutls_sign_algorithm_t algorithm = kind == GNUTLS_PK_EDDSA_ED25519 ? GNUTLS_SIGN_EDDSA_ED25519
                                        : bits == 384                   ? GNUTLS_SIGN_ECDSA_SHA384
                                                                        : GNUTLS_SIGN_ECDSA_SHA256;
    bool valid = kind > GNUTLS_PK_UNKNOWN &&
                 gnutls_pubkey_verify_data2(key, algorithm, 0, DATUM(data), DATUM(signature)) >= 0;
    gnutls_pubkey_deinit(key);
    return valid;
}

bool authority_log_signed(struct evidence *e, const json_t *key, struct str data,
                          struct str signature)
{
    return key_signed(base64_at(&e->pool, key, "/rawBytes"), data, signature);
}

bool chain_add(struct chain *chain, struct str certificate)
{
    gnutls_x509_crt_t *next = &chain->certificates[chain->length];

    if (chain->length == COUNT(chain->certificates) || gnutls_x509_crt_init(next) < 0)
        return false;
    chain->length++;
    return gnutls_x509_crt_import(*next, DATUM(certificate), GNUTLS_X509_FMT_DER) >= 0;
}

bool chain_add_authority(struct chain *chain, struct evidence *e, const json_t *authority)
{
    const json_t *list = json_pointer_get(authority, "/certChain/certificates");

    for (size_t i = 0; i < json_array_size(list); i++)
        if (!chain_add(chain, base64_at(&e->pool, json_array_get(list, i), "/rawBytes")))
            return false;
    return true;
}

static bool has_purpose(gnutls_x509_crt_t certificate, const char *purpose)
{
    char oid[128];
    size_t size;

    for (unsigned i = 0; size = sizeof oid,
                  gnutls_x509_crt_get_key_purpose_oid(certificate, i, oid, &size, NULL) >= 0;
         i++)
        if (streq(oid, purpose))
            return true;
    return false;
}

bool chain_holds(const struct chain *chain, struct period period, const char *purpose)
{
    /* GnuTLS would compare with the present, so the times are checked here. */
    const unsigned flags = GNUTLS_VERIFY_DISABLE_TIME_CHECKS |
                           GNUTLS_VERIFY_DISABLE_TRUSTED_TIME_CHECKS |
                           GNUTLS_VERIFY_DO_NOT_ALLOW_SAME;
    const gnutls_x509_crt_t *all = chain->certificates;
    unsigned issued = chain->length - 1, status;

    for (unsigned i = 0; i < chain->length; i++)
        if (period.first < gnutls_x509_crt_get_activation_time(all[i]) ||
            period.last > gnutls_x509_crt_get_expiration_time(all[i]))
            return false;
    return has_purpose(all[0], purpose) &&
           (issued == 0 || (gnutls_x509_crt_list_verify(all, issued, all + issued, 1, NULL, 0,
                                                        flags, &status) == 0 &&
                            status == 0));
}

void chain_free(struct chain *chain)
{
    while (chain->length)
        gnutls_x509_crt_deinit(chain->certificates[--chain->length]);
}
