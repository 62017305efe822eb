/* The one connection from Terraform or OpenTofu, "the tool": mutual TLS on a Unix socket. */
#pragma once

#include "base/error.h"

#include <gnutls/gnutls.h>

struct channel {
    int fd;
    gnutls_session_t tls;
    gnutls_certificate_credentials_t credentials;
};

/*
 * Listens, tells the tool where on stdout, and waits for it to connect with the certificate
 * `their_pem`. Close the channel whether or not this succeeds.
 */
int channel_open(struct channel *channel, const char *their_pem, struct error *error);
void channel_close(struct channel *channel);
