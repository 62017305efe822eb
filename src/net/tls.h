/* The certificates that the Host presents: the operator's, or ones under a CA of its own. */
#pragma once

#include "net/credential.h"

struct tls_source {
    const char *const *names; /* DNS names and IP addresses, ending with NULL; NULL for no source */
    const char *certificate;  /* the operator's PEM chain, or NULL to generate one */
    const char *key;
};

struct tls_options {
    const char *data_folder; /* holds ca.pem, and the generated keys in tls/ */
    struct tls_source api, gateway;
    const char *certificates; /* a folder of the operator's, for the gateway; may be NULL */
    bool gateway_is_stand_in; /* so tls_find() does not count its certificate */
};

/* They belong to the process, because GnuTLS gives its callback no context. */
int tls_open(const struct tls_options *options, struct error *error);
void tls_close(void);

/*
 * Reads the operator's files again, or renews what is generated and due. After a failure, the
 * earlier certificate is still presented. For one thread at a time.
 */
int tls_refresh(struct error *error);

/* The rest is for any thread. */

/* For a service's `new_session` and `end_handshake`: they present the API's certificate. */
gnutls_session_t tls_api_session(void);
bool tls_end_handshake(gnutls_session_t session);
bool tls_is_api_name(const char *hostname);

/* The gateway's valid certificate for a name in lower case, or NULL. Release it afterwards. */
struct credential *tls_find(const char *hostname);
/* The same for a name that has none. */
struct credential *tls_fallback(void);
/* Differs after a refresh that may have changed what tls_find() finds. */
uint64_t tls_stamp(void);
