/* A certificate in the form that handshakes borrow, so that none copies or parses anything. */
#pragma once

#include "net/certificate.h"

#include <gnutls/abstract.h>
#include <stdatomic.h>

/* Fixed but for `references`, so any thread may use it. */
struct credential {
    atomic_int references;
    struct certificate certificate;
    time_t starts, expires;
    gnutls_pcert_st *chain;
    unsigned length;
    gnutls_privkey_t key;
};

#define AUTO_CREDENTIAL CLEANUP(credential_release_pointer) struct credential

/* Takes over the certificate, and leaves it zeroed. */
struct credential *credential_new(struct certificate *certificate, struct error *error);
/* Both take NULL too. */
struct credential *credential_hold(struct credential *credential);
void credential_release(struct credential *credential);
DEFINE_CLEANUP(struct credential, credential_release)

/* Whether it has that very chain. */
bool credential_is(const struct credential *credential, const struct certificate *certificate);
bool credential_is_valid(const struct credential *credential);
/* GnuTLS's callback: lends the one in the session's pointer, held until the handshake ends. */
gnutls_certificate_retrieve_function2 credential_present;
