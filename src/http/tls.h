/* The certificates that the Host presents: the operator's, or ones under a CA of its own. */
#pragma once

#include "base/error.h"

#include <gnutls/abstract.h>

struct tls_source {
    const char *const *names; /* DNS names and IP addresses, ending with NULL; NULL for no source */
    const char *certificate;  /* the operator's PEM chain, or NULL to generate one */
    const char *key;
};

struct tls_options {
    const char *data_folder; /* holds ca.pem, and the generated keys in tls/ */
    struct tls_source api, gateway;
};

/* They belong to the process, because GnuTLS gives its callback no context. */
int tls_open(const struct tls_options *options, struct error *error);
void tls_close(void);

/*
 * Reads the operator's files again, or renews what is generated and due. After a failure, the
 * earlier certificate is still presented. For one thread at a time.
 */
int tls_refresh(struct error *error);

/* For any loop: a server's session, which presents the API's certificate or the gateway's. */
gnutls_session_t tls_api_session(void);
gnutls_session_t tls_gateway_session(void);

/* What presents it. */
gnutls_certificate_retrieve_function3 tls_present;
