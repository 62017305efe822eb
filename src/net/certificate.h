/* X.509 certificates with their private keys: read from PEM files, or generated. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <gnutls/x509.h>
#include <stdbool.h>

#define AUTO_CERTIFICATE CLEANUP(certificate_free) struct certificate

struct certificate {
    gnutls_x509_crt_t *chain; /* the first one certifies `key` */
    unsigned length;
    gnutls_x509_privkey_t key;
};

/* Checks that the key is the first certificate's. The two paths may be the same. */
int certificate_read(struct certificate *out, const char *chain_path, const char *key_path,
                     struct error *error);
/* The same from a text that holds both. `name` is for errors. */
int certificate_parse(struct certificate *out, struct str pem, const char *name,
                      struct error *error);
/* Appends the key, and the chain if there is one. */
int certificate_export(struct buf *out, const struct certificate *certificate, struct error *error);
/* Key and chain go in one file, so that no crash can leave one without the other. */
int certificate_write(const struct certificate *certificate, const char *path, struct error *error);
/* Makes `path` hold the chain alone, and leaves it untouched if it does. */
int certificate_publish(const struct certificate *certificate, const char *path,
                        struct error *error);
/* Leaves it zeroed. */
void certificate_free(struct certificate *certificate);

/* Below, `names` holds DNS names and IP addresses, and ends with NULL. */

/* A CA that can sign only for servers with these names, or with DNS names under them. */
int certificate_new_ca(struct certificate *out, const char *const *names, time_t lifetime,
                       struct error *error);
int certificate_new_leaf(struct certificate *out, const struct certificate *ca,
                         const char *const *names, time_t lifetime, struct error *error);

/* A key with no chain. */
int certificate_new_key(struct certificate *out, struct error *error);
/* Appends a signing request in PEM, for the key and one DNS name. */
int certificate_request(struct buf *out, const struct certificate *key, const char *name,
                        struct error *error);
/* The answer to an ACME challenge of RFC 8737, whose key authorization has this SHA-256. */
int certificate_new_challenge(struct certificate *out, const char *name, struct str digest,
                              struct error *error);

/* Whether the CA's name constraints admit every name. */
bool certificate_permits(const struct certificate *ca, const char *const *names);
/* Whether `leaf` is valid now, signed by `ca`, and for exactly these names. */
bool certificate_is_issued(const struct certificate *leaf, const struct certificate *ca,
                           const char *const *names);
