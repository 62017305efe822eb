/* Generating a CA, its leaves, and what ACME needs. The static functions return a GnuTLS status. */
#include "net/certificate.h"

#include "base/buf.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509-ext.h>

#define ACME_IDENTIFIER_OID "1.3.6.1.5.5.7.1.31"

enum {
    CHALLENGE_SECONDS = 24 * 3600,
    DER_OCTET_STRING = 4,
    BACKDATE_SECONDS = 24 * 3600, /* for clients whose clocks are behind */
    IPV4_BYTES = 4,
    IPV6_BYTES = 16,
    KEY_ID_BYTES = 20
};

/* Returns from the caller if a GnuTLS call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_ < 0)                                                                           \
            return status_;                                                                        \
    } while (0)

#define AUTO_DATUM CLEANUP(datum_free) gnutls_datum_t
#define AUTO_CONSTRAINTS CLEANUP(constraints_free) gnutls_x509_name_constraints_t

static void datum_free(gnutls_datum_t *datum)
{
    gnutls_free(datum->data);
}

static void constraints_free(gnutls_x509_name_constraints_t *constraints)
{
    if (*constraints)
        gnutls_x509_name_constraints_deinit(*constraints);
}

static void alt_names_free(gnutls_subject_alt_names_t *names)
{
    if (*names)
        gnutls_subject_alt_names_deinit(*names);
}

/* A name as X.509 has it. An address's bytes go in `room`, with space for a mask after them. */
static gnutls_x509_subject_alt_name_t encode_name(gnutls_datum_t *out, const char *name,
                                                  unsigned char room[2 * IPV6_BYTES])
{
    if (inet_pton(AF_INET, name, room) == 1)
        *out = (gnutls_datum_t){room, IPV4_BYTES};
    else if (inet_pton(AF_INET6, name, room) == 1)
        *out = (gnutls_datum_t){room, IPV6_BYTES};
    else
        *out = (gnutls_datum_t){(unsigned char *)name, (unsigned)strlen(name)};
    return out->data == room ? GNUTLS_SAN_IPADDRESS : GNUTLS_SAN_DNSNAME;
}

static int encode_alt_names(gnutls_datum_t *out, const char *const *names)
{
    CLEANUP(alt_names_free) gnutls_subject_alt_names_t list = NULL;

    TRY(gnutls_subject_alt_names_init(&list));
    for (; *names; names++) {
        unsigned char room[2 * IPV6_BYTES];
        gnutls_datum_t name;
        gnutls_x509_subject_alt_name_t type = encode_name(&name, *names, room);

        TRY(gnutls_subject_alt_names_set(list, type, &name, NULL));
    }
    return gnutls_x509_ext_export_subject_alt_names(list, out);
}

static int exclude_addresses(gnutls_x509_name_constraints_t constraints, unsigned address_bytes)
{
    unsigned char everything[2 * IPV6_BYTES] = {0};

    return gnutls_x509_name_constraints_add_excluded(
        constraints, GNUTLS_SAN_IPADDRESS, &(gnutls_datum_t){everything, 2 * address_bytes});
}

static int set_constraints(gnutls_x509_crt_t crt, const char *const *names)
{
    AUTO_CONSTRAINTS constraints = NULL;
    bool dns = false, ipv4 = false, ipv6 = false;

    TRY(gnutls_x509_name_constraints_init(&constraints));
    for (; *names; names++) {
        unsigned char room[2 * IPV6_BYTES];
        gnutls_datum_t name;
        const char *domain = after_prefix(*names, "*.");
        gnutls_x509_subject_alt_name_t type = encode_name(&name, domain ? domain : *names, room);

        if (type == GNUTLS_SAN_IPADDRESS) {
            *(name.size == IPV4_BYTES ? &ipv4 : &ipv6) = true;
            memset(room + name.size, 0xff, name.size);
            name.size *= 2;
        } else {
            dns = true;
        }
        TRY(gnutls_x509_name_constraints_add_permitted(constraints, type, &name));
    }
    /* A kind of name that no constraint mentions is unconstrained. To GnuTLS, IPv6 is a kind. */
    if (!dns)
        TRY(gnutls_x509_name_constraints_add_permitted(
            constraints, GNUTLS_SAN_DNSNAME,
            &(gnutls_datum_t){(unsigned char *)"invalid", strlen("invalid")}));
    if (!ipv4)
        TRY(exclude_addresses(constraints, IPV4_BYTES));
    if (!ipv6)
        TRY(exclude_addresses(constraints, IPV6_BYTES));
    return gnutls_x509_crt_set_name_constraints(crt, constraints, true);
}

static int make_key(struct certificate *out)
{
    TRY(gnutls_x509_privkey_init(&out->key));
    return gnutls_x509_privkey_generate(out->key, GNUTLS_PK_ECDSA,
                                        GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
}

/* A new key, and what the certificates of a CA and of a leaf have in common. */
static int begin(struct certificate *out, const char *role, time_t lifetime)
{
    unsigned char serial[16], key_id[KEY_ID_BYTES];
    size_t key_id_len = sizeof key_id;
    AUTO_BUF subject = {0};
    time_t now = time(NULL);

    out->chain = gnutls_calloc(1, sizeof(gnutls_x509_crt_t));
    if (!out->chain)
        return GNUTLS_E_MEMORY_ERROR;
    TRY(gnutls_x509_crt_init(&out->chain[out->length++]));
    TRY(make_key(out));
    TRY(gnutls_x509_privkey_get_key_id(out->key, 0, key_id, &key_id_len));
    TRY(gnutls_rnd(GNUTLS_RND_NONCE, serial, sizeof serial));
    serial[0] = (serial[0] & 0x3f) | 0x40; /* positive, and without a leading zero */

    /* Clients find an issuer by its name, so the CAs of two Hosts must not share one. */
    buf_printf(&subject, "%s ", role);
    buf_put_hex(&subject, key_id, 6);

    gnutls_x509_crt_t crt = out->chain[0];
    TRY(gnutls_x509_crt_set_version(crt, 3));
    TRY(gnutls_x509_crt_set_serial(crt, serial, sizeof serial));
    TRY(gnutls_x509_crt_set_dn(crt, subject.ptr, NULL));
    TRY(gnutls_x509_crt_set_activation_time(crt, now - BACKDATE_SECONDS));
    TRY(gnutls_x509_crt_set_expiration_time(crt, now + lifetime));
    TRY(gnutls_x509_crt_set_key(crt, out->key));
    TRY(gnutls_x509_crt_set_subject_key_id(crt, key_id, key_id_len));
    return gnutls_x509_crt_set_key_purpose_oid(crt, GNUTLS_KP_TLS_WWW_SERVER, false);
}

static int sign(gnutls_x509_crt_t crt, const struct certificate *issuer)
{
    unsigned char key_id[KEY_ID_BYTES];
    size_t key_id_len = sizeof key_id;

    TRY(gnutls_x509_crt_get_subject_key_id(issuer->chain[0], key_id, &key_id_len, NULL));
    TRY(gnutls_x509_crt_set_authority_key_id(crt, key_id, key_id_len));
    return gnutls_x509_crt_sign2(crt, issuer->chain[0], issuer->key, GNUTLS_DIG_SHA256, 0);
}

static int make_ca(struct certificate *out, const char *const *names, time_t lifetime)
{
    TRY(begin(out, "CN=Tako CA", lifetime));
    TRY(gnutls_x509_crt_set_basic_constraints(out->chain[0], true, 0));
    TRY(gnutls_x509_crt_set_key_usage(out->chain[0], GNUTLS_KEY_KEY_CERT_SIGN));
    TRY(set_constraints(out->chain[0], names));
    return sign(out->chain[0], out);
}

static int begin_leaf(struct certificate *out, const char *const *names, time_t lifetime)
{
    AUTO_DATUM alt_names = {0};

    /* No common name: some verifiers would hold it against the CA's DNS constraints. */
    TRY(begin(out, "O=Tako Host", lifetime));
    TRY(gnutls_x509_crt_set_basic_constraints(out->chain[0], false, -1));
    TRY(gnutls_x509_crt_set_key_usage(out->chain[0], GNUTLS_KEY_DIGITAL_SIGNATURE));
    TRY(encode_alt_names(&alt_names, names));
    return gnutls_x509_crt_set_extension_by_oid(out->chain[0], GNUTLS_X509EXT_OID_SAN,
                                                alt_names.data, alt_names.size, false);
}

/* GnuTLS lists a certificate's names only if it has read that certificate. */
static int reimport(gnutls_x509_crt_t crt)
{
    AUTO_DATUM der = {0};

    TRY(gnutls_x509_crt_export2(crt, GNUTLS_X509_FMT_DER, &der));
    return gnutls_x509_crt_import(crt, &der, GNUTLS_X509_FMT_DER);
}

static int make_leaf(struct certificate *out, const struct certificate *ca,
                     const char *const *names, time_t lifetime)
{
    TRY(begin_leaf(out, names, lifetime));
    TRY(sign(out->chain[0], ca));
    return reimport(out->chain[0]);
}

static int make_challenge(struct certificate *out, const char *name, struct str digest)
{
    AUTO_BUF der = {0};

    buf_putc(&der, DER_OCTET_STRING);
    buf_putc(&der, (char)digest.len);
    buf_put(&der, digest);
    TRY(begin_leaf(out, (const char *[]){name, NULL}, CHALLENGE_SECONDS));
    TRY(gnutls_x509_crt_set_extension_by_oid(out->chain[0], ACME_IDENTIFIER_OID, der.ptr, der.len,
                                             true));
    return sign(out->chain[0], out);
}

static void request_free(gnutls_x509_crq_t *request)
{
    gnutls_x509_crq_deinit(*request);
}

/* No common name, which could hold only 64 characters. */
static int make_request(gnutls_datum_t *out, gnutls_x509_privkey_t key, const char *name)
{
    CLEANUP(request_free) gnutls_x509_crq_t request = NULL;

    TRY(gnutls_x509_crq_init(&request));
    TRY(gnutls_x509_crq_set_key(request, key));
    TRY(gnutls_x509_crq_set_subject_alt_name(request, GNUTLS_SAN_DNSNAME, name,
                                             (unsigned)strlen(name), GNUTLS_FSAN_SET));
    TRY(gnutls_x509_crq_sign2(request, key, GNUTLS_DIG_SHA256, 0));
    return gnutls_x509_crq_export2(request, GNUTLS_X509_FMT_PEM, out);
}

static int finish(struct certificate *out, struct certificate *made, int status,
                  struct error *error)
{
    if (status < 0) {
        certificate_free(made);
        return error_set(error, "cannot generate a certificate: %s", gnutls_strerror(status));
    }
    *out = *made;
    return 0;
}

int certificate_new_ca(struct certificate *out, const char *const *names, time_t lifetime,
                       struct error *error)
{
    struct certificate made = {0};

    return finish(out, &made, make_ca(&made, names, lifetime), error);
}

int certificate_new_leaf(struct certificate *out, const struct certificate *ca,
                         const char *const *names, time_t lifetime, struct error *error)
{
    struct certificate made = {0};

    return finish(out, &made, make_leaf(&made, ca, names, lifetime), error);
}

int certificate_new_key(struct certificate *out, struct error *error)
{
    struct certificate made = {0};

    return finish(out, &made, make_key(&made), error);
}

int certificate_new_challenge(struct certificate *out, const char *name, struct str digest,
                              struct error *error)
{
    struct certificate made = {0};

    return finish(out, &made, make_challenge(&made, name, digest), error);
}

int certificate_request(struct buf *out, const struct certificate *key, const char *name,
                        struct error *error)
{
    AUTO_DATUM pem = {0};
    int status = make_request(&pem, key->key, name);

    if (status < 0)
        return error_set(error, "cannot make a signing request: %s", gnutls_strerror(status));
    buf_add(out, pem.data, pem.size);
    return 0;
}

bool certificate_permits(const struct certificate *ca, const char *const *names)
{
    AUTO_CONSTRAINTS constraints = NULL;

    if (gnutls_x509_name_constraints_init(&constraints) < 0 ||
        gnutls_x509_crt_get_name_constraints(ca->chain[0], constraints, 0, NULL) < 0)
        return false;
    for (; *names; names++) {
        unsigned char room[2 * IPV6_BYTES];
        gnutls_datum_t name;
        gnutls_x509_subject_alt_name_t type = encode_name(&name, *names, room);

        if (!gnutls_x509_name_constraints_check(constraints, type, &name))
            return false;
    }
    return true;
}

bool certificate_is_issued(const struct certificate *leaf, const struct certificate *ca,
                           const char *const *names)
{
    AUTO_DATUM wanted = {0};
    AUTO_DATUM present = {0};
    unsigned faults;

    return gnutls_x509_crt_verify(leaf->chain[0], ca->chain, 1, 0, &faults) >= 0 && faults == 0 &&
           encode_alt_names(&wanted, names) >= 0 &&
           gnutls_x509_crt_get_extension_by_oid2(leaf->chain[0], GNUTLS_X509EXT_OID_SAN, 0,
                                                 &present, NULL) >= 0 &&
           wanted.size == present.size && memcmp(wanted.data, present.data, wanted.size) == 0;
}
