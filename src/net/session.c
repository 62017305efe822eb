#include "net/stream.h"

/* GnuTLS's default admits TLS 1.0 and 1.1. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static gnutls_priority_t priorities;

static void parse_priorities(void)
{
    if (gnutls_priority_init(&priorities, TLS_PRIORITIES, NULL) < 0)
        abort();
}

gnutls_session_t tls_session_new(unsigned side, gnutls_certificate_credentials_t credentials)
{
    static const gnutls_datum_t protocol = {(unsigned char *)"http/1.1", sizeof "http/1.1" - 1};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    gnutls_session_t session;

    pthread_once(&once, parse_priorities);
    /* Only memory can run out here. */
    if (gnutls_init(&session, side | GNUTLS_NONBLOCK) < 0 ||
        gnutls_priority_set(session, priorities) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) < 0 ||
        gnutls_alpn_set_protocols(session, &protocol, 1, 0) < 0)
        abort();
    return session;
}
