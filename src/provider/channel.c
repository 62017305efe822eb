#include "provider/channel.h"

#include "base/file.h"

#include <gnutls/x509.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3"
#define SERVER_NAME "localhost"

enum {
    PATIENCE_MS = 120000, /* the tool connects at once, unless it has died */
    VALID_SECONDS = 24 * 3600,
};

/* Each step runs only while all before it have succeeded. */
#define STEP(status, call) ((status) = (status) < 0 ? (status) : (call))

/* A new self-signed certificate, which the credentials keep a copy of. */
static int add_certificate(gnutls_certificate_credentials_t credentials)
{
    gnutls_x509_privkey_t key = NULL;
    gnutls_x509_crt_t crt = NULL;
    time_t now = time(NULL);
    int status = gnutls_x509_privkey_init(&key);

    STEP(status, gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                              GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));
    STEP(status, gnutls_x509_crt_init(&crt));
    STEP(status, gnutls_x509_crt_set_version(crt, 3));
    STEP(status, gnutls_x509_crt_set_serial(crt, "\1", 1));
    STEP(status, gnutls_x509_crt_set_dn(crt, "CN=" SERVER_NAME, NULL));
    STEP(status, gnutls_x509_crt_set_subject_alt_name(crt, GNUTLS_SAN_DNSNAME, SERVER_NAME,
                                                      strlen(SERVER_NAME), GNUTLS_FSAN_SET));
    STEP(status, gnutls_x509_crt_set_activation_time(crt, now - VALID_SECONDS));
    STEP(status, gnutls_x509_crt_set_expiration_time(crt, now + VALID_SECONDS));
    STEP(status, gnutls_x509_crt_set_key(crt, key));
    STEP(status, gnutls_x509_crt_sign2(crt, crt, key, GNUTLS_DIG_SHA256, 0));
    STEP(status, gnutls_certificate_set_x509_key(credentials, &crt, 1, key));
    gnutls_x509_crt_deinit(crt);
    gnutls_x509_privkey_deinit(key);
    return status;
}

static int prepare_tls(struct channel *channel, const char *their_pem)
{
    gnutls_datum_t theirs = {(unsigned char *)their_pem, (unsigned)strlen(their_pem)};
    gnutls_datum_t h2 = {(unsigned char *)"h2", 2};
    int status = gnutls_certificate_allocate_credentials(&channel->credentials);

    STEP(status, add_certificate(channel->credentials));
    STEP(status,
         gnutls_certificate_set_x509_trust_mem(channel->credentials, &theirs, GNUTLS_X509_FMT_PEM));
    STEP(status, gnutls_init(&channel->tls, GNUTLS_SERVER | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS));
    STEP(status, gnutls_priority_set_direct(channel->tls, PRIORITIES, NULL));
    STEP(status,
         gnutls_credentials_set(channel->tls, GNUTLS_CRD_CERTIFICATE, channel->credentials));
    STEP(status, gnutls_alpn_set_protocols(channel->tls, &h2, 1, 0));
    if (status >= 0) {
        gnutls_certificate_server_set_request(channel->tls, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert(channel->tls, NULL, 0);
    }
    return status;
}

/* The kernel picks an abstract name, so no file is left behind and TMPDIR may be any length. */
static int announce(int listener, gnutls_certificate_credentials_t credentials)
{
    enum {
        BASE64 = sodium_base64_VARIANT_ORIGINAL_NO_PADDING
    };
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    gnutls_datum_t der;

    if (bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0 ||
        gnutls_certificate_get_crt_raw(credentials, 0, 0, &der) < 0)
        return -1;

    size_t room = sodium_base64_encoded_len(der.size, BASE64);
    AUTO_FREE char *text = xmalloc(room);

    printf("1|6|unix|@%s|grpc|%s\n", address.sun_path + 1,
           sodium_bin2base64(text, room, der.data, der.size, BASE64));
    return fflush(stdout);
}

/* An abstract socket has no file mode to keep other users out. */
static int accept_own_user(int listener)
{
    while (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, PATIENCE_MS) > 0) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        struct ucred peer;
        socklen_t size = sizeof peer;

        if (fd < 0 ||
            (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()))
            return fd;
        close(fd);
    }
    return -1;
}

int channel_open(struct channel *channel, const char *their_pem, struct error *error)
{
    *channel = (struct channel){.fd = -1};

    int status = prepare_tls(channel, their_pem);
    if (status < 0)
        return error_set(error, "cannot set up TLS: %s", gnutls_strerror(status));

    AUTO_FD listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || announce(listener, channel->credentials) < 0)
        return error_errno(error, "cannot listen on a Unix socket");
    channel->fd = accept_own_user(listener);
    if (channel->fd < 0)
        return error_set(error, "nothing has connected");
    gnutls_transport_set_int(channel->tls, channel->fd);
    do
        status = gnutls_handshake(channel->tls);
    while (status < 0 && !gnutls_error_is_fatal(status));
    return status < 0 ? error_set(error, "the TLS handshake failed: %s", gnutls_strerror(status))
                      : 0;
}

void channel_close(struct channel *channel)
{
    gnutls_deinit(channel->tls);
    if (channel->credentials)
        gnutls_certificate_free_credentials(channel->credentials);
    close_pointer(&channel->fd);
}
