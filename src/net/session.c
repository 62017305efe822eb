#include "net/stream.h"

static gnutls_priority_t priorities;

gnutls_session_t tls_session_new(unsigned side, gnutls_certificate_credentials_t credentials)
{
    static const gnutls_datum_t protocol = {(unsigned char *)"http/1.1", sizeof "http/1.1" - 1};
    gnutls_session_t session;

    /* Only memory can run out here. */
    if ((!priorities && gnutls_priority_init(&priorities, TLS_PRIORITIES, NULL) < 0) ||
        gnutls_init(&session, side | GNUTLS_NONBLOCK) < 0 ||
        gnutls_priority_set(session, priorities) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) < 0 ||
        gnutls_alpn_set_protocols(session, &protocol, 1, 0) < 0)
        abort();
    return session;
}
