/* Certificates in PEM files. */
#include "net/certificate.h"

#include "base/file.h"

enum {
    PEM_MAX_BYTES = 1 << 20
};

void certificate_free(struct certificate *certificate)
{
    for (unsigned i = 0; i < certificate->length; i++)
        gnutls_x509_crt_deinit(certificate->chain[i]);
    gnutls_free(certificate->chain);
    gnutls_x509_privkey_deinit(certificate->key);
    *certificate = (struct certificate){0};
}

static gnutls_datum_t datum_of(struct str text)
{
    return (gnutls_datum_t){(unsigned char *)text.ptr, (unsigned)text.len};
}

static int parse_chain(struct certificate *out, struct str text, const char *path,
                       struct error *error)
{
    gnutls_x509_crt_t *chain;
    unsigned length;

    if (!memmem(text.ptr, text.len, "CERTIFICATE-----", strlen("CERTIFICATE-----")))
        return error_set(error, "%s holds no certificate in PEM format", path);

    gnutls_datum_t pem = datum_of(text);
    int status = gnutls_x509_crt_list_import2(&chain, &length, &pem, GNUTLS_X509_FMT_PEM, 0);
    if (status < 0)
        return error_set(error, "%s holds a damaged certificate: %s", path,
                         gnutls_strerror(status));
    out->chain = chain;
    out->length = length;
    return 0;
}

static int parse_key(struct certificate *out, struct str text, const char *path,
                     struct error *error)
{
    gnutls_datum_t pem = datum_of(text);
    int status = gnutls_x509_privkey_init(&out->key);
    if (status >= 0)
        status = gnutls_x509_privkey_import2(out->key, &pem, GNUTLS_X509_FMT_PEM, NULL, 0);
    if (status == GNUTLS_E_DECRYPTION_FAILED)
        return error_set(error, "the key in %s has a passphrase; give one without", path);
    if (status < 0)
        return error_set(error, "%s holds no usable private key in PEM format", path);
    return 0;
}

static bool certifies(gnutls_x509_crt_t crt, gnutls_x509_privkey_t key)
{
    unsigned char certified[32], held[32];
    size_t certified_len = sizeof certified, held_len = sizeof held;

    return gnutls_x509_crt_get_key_id(crt, GNUTLS_KEYID_USE_SHA256, certified, &certified_len) >=
               0 &&
           gnutls_x509_privkey_get_key_id(key, GNUTLS_KEYID_USE_SHA256, held, &held_len) >= 0 &&
           memcmp(certified, held, sizeof held) == 0;
}

static int parse(struct certificate *out, struct str chain, const char *chain_path, struct str key,
                 const char *key_path, struct error *error)
{
    AUTO_CERTIFICATE read = {0};

    if (parse_chain(&read, chain, chain_path, error) < 0 ||
        parse_key(&read, key, key_path, error) < 0)
        return -1;
    if (!certifies(read.chain[0], read.key))
        return error_set(error, "the key in %s does not match the first certificate in %s",
                         key_path, chain_path);
    *out = read;
    read = (struct certificate){0};
    return 0;
}

int certificate_parse(struct certificate *out, struct str pem, const char *name,
                      struct error *error)
{
    return parse(out, pem, name, pem, name, error);
}

int certificate_read(struct certificate *out, const char *chain_path, const char *key_path,
                     struct error *error)
{
    AUTO_BUF chain = {.secret = true};
    AUTO_BUF key = {.secret = true};

    if (file_read(&chain, chain_path, PEM_MAX_BYTES, error) < 0 ||
        file_read(&key, key_path, PEM_MAX_BYTES, error) < 0)
        return -1;
    return parse(out, buf_str(&chain), chain_path, buf_str(&key), key_path, error);
}

static void add_and_wipe(struct buf *out, gnutls_datum_t *pem)
{
    buf_add(out, pem->data, pem->size);
    explicit_bzero(pem->data, pem->size);
    gnutls_free(pem->data);
}

static int export_chain(struct buf *out, const struct certificate *certificate, struct error *error)
{
    for (unsigned i = 0; i < certificate->length; i++) {
        gnutls_datum_t pem;
        int status = gnutls_x509_crt_export2(certificate->chain[i], GNUTLS_X509_FMT_PEM, &pem);

        if (status < 0)
            return error_set(error, "cannot encode a certificate: %s", gnutls_strerror(status));
        add_and_wipe(out, &pem);
    }
    return 0;
}

int certificate_export(struct buf *out, const struct certificate *certificate, struct error *error)
{
    gnutls_datum_t pem;
    int status = gnutls_x509_privkey_export2_pkcs8(certificate->key, GNUTLS_X509_FMT_PEM, NULL,
                                                   GNUTLS_PKCS_PLAIN, &pem);

    if (status < 0)
        return error_set(error, "cannot encode a key: %s", gnutls_strerror(status));
    add_and_wipe(out, &pem);
    return export_chain(out, certificate, error);
}

int certificate_write(const struct certificate *certificate, const char *path, struct error *error)
{
    AUTO_BUF text = {.secret = true};

    if (certificate_export(&text, certificate, error) < 0)
        return -1;
    return file_replace(path, buf_str(&text), error);
}

int certificate_publish(const struct certificate *certificate, const char *path,
                        struct error *error)
{
    AUTO_BUF wanted = {0};
    AUTO_BUF present = {0};

    if (export_chain(&wanted, certificate, error) < 0)
        return -1;
    if (file_read(&present, path, PEM_MAX_BYTES, error) == 0 &&
        str_equal(buf_str(&present), buf_str(&wanted)))
        return 0;
    return file_replace(path, buf_str(&wanted), error);
}
