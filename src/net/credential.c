#include "net/credential.h"

static int convert(struct credential *credential)
{
    const struct certificate *certificate = &credential->certificate;
    unsigned length = certificate->length;
    int status = gnutls_pcert_import_x509_list(credential->chain, certificate->chain, &length, 0);

    if (status < 0)
        return status;
    credential->length = length;
    status = gnutls_privkey_init(&credential->key);
    return status < 0 ? status : gnutls_privkey_import_x509(credential->key, certificate->key, 0);
}

struct credential *credential_new(struct certificate *certificate, struct error *error)
{
    AUTO_CREDENTIAL *credential = xmalloc(sizeof *credential);

    *credential = (struct credential){
        .references = 1,
        .certificate = *certificate,
        .starts = gnutls_x509_crt_get_activation_time(certificate->chain[0]),
        .expires = gnutls_x509_crt_get_expiration_time(certificate->chain[0]),
        .chain = xcalloc(certificate->length, sizeof *credential->chain),
    };
    *certificate = (struct certificate){0};

    int status = convert(credential);
    if (status >= 0)
        return TAKE(credential);
    error_set(error, "cannot use a certificate: %s", gnutls_strerror(status));
    return NULL;
}

struct credential *credential_hold(struct credential *credential)
{
    if (credential)
        credential->references++;
    return credential;
}

void credential_release(struct credential *credential)
{
    if (!credential || --credential->references > 0)
        return;
    for (unsigned i = 0; i < credential->length; i++)
        gnutls_pcert_deinit(&credential->chain[i]);
    free(credential->chain);
    gnutls_privkey_deinit(credential->key);
    certificate_free(&credential->certificate);
    free(credential);
}

bool credential_is(const struct credential *credential, const struct certificate *certificate)
{
    bool same = credential->length == certificate->length;

    for (unsigned i = 0; same && i < credential->length; i++)
        same = gnutls_x509_crt_equals2(certificate->chain[i], &credential->chain[i].cert);
    return same;
}

bool credential_is_valid(const struct credential *credential)
{
    time_t now = time(NULL);

    return credential->starts <= now && now < credential->expires;
}

int credential_present(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                       const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                       gnutls_pcert_st **chain, unsigned *length, gnutls_privkey_t *key)
{
    const struct credential *credential = gnutls_session_get_ptr(session);

    (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count;
    if (!credential)
        return -1;
    *chain = credential->chain;
    *length = credential->length;
    *key = credential->key;
    return 0;
}
