/*
 * 1. tls/authority.pem, the CA with its key, is the only file that can't be made again. ca.pem and
 *    the generated leaves are checked against it at every refresh, so a crash between writes heals.
 * 2. Every handshake holds what it presents, so a refresh may drop its own hold at once.
 */
#include "net/tls.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "net/shelf.h"
#include "net/stream.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

enum {
    DAY = 24 * 3600,
    CA_LIFETIME = 3650 * DAY,
    LEAF_LIFETIME = 90 * DAY,
    LEAF_MARGIN = 30 * DAY /* what is left of a leaf's life when it is renewed */
};

struct identity {
    struct tls_source source;
    const char *file; /* in tls/, for one that is generated */
    struct credential *current;
};

static struct {
    const char *data_folder, *certificates;
    bool gateway_is_stand_in;
    const char **ca_names; /* those of the identities that are generated */
    struct identity api, gateway;
    gnutls_certificate_credentials_t credentials;
    struct shelf shelf;
    struct pool pool;
    pthread_mutex_t lock; /* over each `current`, and the shelf */
} tls = {.lock = PTHREAD_MUTEX_INITIALIZER};

static time_t seconds_left(const struct certificate *certificate)
{
    return gnutls_x509_crt_get_expiration_time(certificate->chain[0]) - time(NULL);
}

static const char *format_time(struct buf *out, time_t time)
{
    clock_format(out, (int64_t)time * 1000);
    return out->ptr;
}

/* A CA that clients may trust is never dropped because of a fault that could pass. */
static int read_ca(struct certificate *out, const char *path, struct error *error)
{
    AUTO_BUF date = {0};

    if (certificate_read(out, path, path, error) < 0)
        return error_prefix(error, "cannot use the CA (restore its file, or remove it to get a new "
                                   "CA that clients must trust)");

    time_t start = gnutls_x509_crt_get_activation_time(out->chain[0]);
    if (start > time(NULL))
        return error_set(error,
                         "the CA in %s is not valid until %s: correct the clock, or remove the "
                         "file to get a new CA that clients must trust",
                         path, format_time(&date, start));
    return 0;
}

static int ensure_ca(struct certificate *out, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/tls/authority.pem", tls.data_folder);
    AUTO_FREE char *public_path = xasprintf("%s/ca.pem", tls.data_folder);
    const char *reason = NULL;

    if (access(path, F_OK) < 0 && errno == ENOENT)
        reason = "its key was missing";
    else if (read_ca(out, path, error) < 0)
        return -1;
    else if (!certificate_permits(out, tls.ca_names))
        reason = "it did not cover the Host's names";
    else if (seconds_left(out) < LEAF_LIFETIME)
        reason = "it was near its expiry";

    if (reason) {
        bool replacing = out->key || access(public_path, F_OK) == 0;

        certificate_free(out);
        if (certificate_new_ca(out, tls.ca_names, CA_LIFETIME, error) < 0 ||
            certificate_write(out, path, error) < 0)
            return -1;
        if (replacing)
            log_warn("replaced the CA: clients must trust the new one", "file", public_path,
                     "reason", reason);
    }
    return certificate_publish(out, public_path, error);
}

/* The leaf is kept on disk because a browser's exception for it lasts only while it is the same. */
static int load_generated(struct certificate *out, const struct identity *identity,
                          struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/tls", tls.data_folder);
    AUTO_FREE char *path = xasprintf("%s/%s", folder, identity->file);
    AUTO_CERTIFICATE ca = {0};

    if (folder_create(folder, error) < 0 || ensure_ca(&ca, error) < 0)
        return -1;
    if (certificate_read(out, path, path, error) == 0 &&
        certificate_is_issued(out, &ca, identity->source.names) && seconds_left(out) > LEAF_MARGIN)
        return 0;

    certificate_free(out);
    if (certificate_new_leaf(out, &ca, identity->source.names, LEAF_LIFETIME, error) < 0)
        return -1;
    /* A full disk is no reason to let the certificate expire. */
    if (certificate_write(out, path, error) < 0)
        log_warn("the new certificate is not saved", "error", error->message);
    return 0;
}

static int load_operators(struct certificate *out, const struct identity *identity,
                          struct error *error)
{
    AUTO_BUF date = {0};

    if (certificate_read(out, identity->source.certificate, identity->source.key, error) < 0)
        return -1;
    if (seconds_left(out) < 0)
        return error_set(error, "the certificate in %s expired at %s", identity->source.certificate,
                         format_time(&date, gnutls_x509_crt_get_expiration_time(out->chain[0])));
    return 0;
}

static void announce(const struct identity *identity, gnutls_x509_crt_t crt)
{
    AUTO_BUF date = {0};

    log_info("presenting a certificate", "file", identity->source.certificate, "expires",
             format_time(&date, gnutls_x509_crt_get_expiration_time(crt)));
    if (!identity->source.certificate)
        return;
    for (const char *const *name = identity->source.names; *name; name++)
        if (gnutls_x509_crt_check_hostname(crt, *name))
            return;
    log_warn("the certificate is for none of the Host's names: set --origin or gateway.domain",
             "file", identity->source.certificate);
}

static int refresh(struct identity *identity, struct error *error)
{
    AUTO_CERTIFICATE next = {0};
    struct credential *previous = identity->current;

    if (!identity->source.names)
        return 0;
    if ((identity->source.certificate ? load_operators : load_generated)(&next, identity, error) <
        0)
        return -1;
    if (previous && credential_is(previous, &next))
        return 0;

    struct credential *credential = credential_new(&next, error);
    if (!credential)
        return -1;
    announce(identity, credential->certificate.chain[0]);
    pthread_mutex_lock(&tls.lock);
    identity->current = credential;
    pthread_mutex_unlock(&tls.lock);
    credential_release(previous);
    return 0;
}

static void restock(void)
{
    struct shelf next = {0}, previous = tls.shelf;

    if (tls.certificates)
        shelf_read_folder(&next, tls.certificates, &previous);
    if (tls.gateway.current && !tls.gateway_is_stand_in)
        shelf_add(&next, tls.gateway.current);
    pthread_mutex_lock(&tls.lock);
    tls.shelf = next;
    pthread_mutex_unlock(&tls.lock);
    shelf_free(&previous);
}

int tls_refresh(struct error *error)
{
    int result = refresh(&tls.api, error);
    struct error other;

    if (refresh(&tls.gateway, result < 0 ? &other : error) < 0)
        result = -1;
    restock();
    return result;
}

static struct identity identity_of(const struct tls_source *source, const char *file,
                                   struct buf *ca_names)
{
    AUTO_BUF names = {0};

    if (!source->names)
        return (struct identity){0};
    for (const char *const *name = source->names; *name; name++)
        buf_add(&names, &(const char *){pool_text(&tls.pool, *name)}, sizeof *name);
    if (!source->certificate)
        buf_put(ca_names, buf_str(&names));
    buf_add(&names, &(const char *){NULL}, sizeof(const char *));
    return (struct identity){{pool_copy(&tls.pool, names.ptr, names.len),
                              pool_text(&tls.pool, source->certificate),
                              pool_text(&tls.pool, source->key)},
                             .file = file};
}

int tls_open(const struct tls_options *options, struct error *error)
{
    AUTO_BUF ca_names = {0};

    if (gnutls_certificate_allocate_credentials(&tls.credentials) < 0)
        abort();
    gnutls_certificate_set_retrieve_function2(tls.credentials, credential_present);
    tls.data_folder = pool_text(&tls.pool, options->data_folder);
    tls.certificates = pool_text(&tls.pool, options->certificates);
    tls.gateway_is_stand_in = options->gateway_is_stand_in;
    tls.api = identity_of(&options->api, "server.pem", &ca_names);
    tls.gateway = identity_of(&options->gateway, "gateway.pem", &ca_names);
    buf_add(&ca_names, &(const char *){NULL}, sizeof(const char *));
    tls.ca_names = pool_copy(&tls.pool, ca_names.ptr, ca_names.len);
    if (tls_refresh(error) == 0)
        return 0;
    tls_close();
    return -1;
}

void tls_close(void)
{
    if (tls.credentials)
        gnutls_certificate_free_credentials(TAKE(tls.credentials));
    credential_release(TAKE(tls.api.current));
    credential_release(TAKE(tls.gateway.current));
    shelf_free(&tls.shelf);
    pool_free(&tls.pool);
}

static struct credential *hold_current(const struct identity *identity)
{
    pthread_mutex_lock(&tls.lock);
    struct credential *current = credential_hold(identity->current);
    pthread_mutex_unlock(&tls.lock);
    return current;
}

gnutls_session_t tls_api_session(void)
{
    gnutls_session_t session = tls_session_new(GNUTLS_SERVER, tls.credentials);

    gnutls_session_set_ptr(session, hold_current(&tls.api));
    return session;
}

bool tls_end_handshake(gnutls_session_t session)
{
    credential_release(gnutls_session_get_ptr(session));
    return true;
}

bool tls_is_api_name(const char *hostname)
{
    const char *const *name = tls.api.source.names;

    while (*name && strcasecmp(*name, hostname) != 0)
        name++;
    return *name != NULL;
}

struct credential *tls_find(const char *hostname)
{
    pthread_mutex_lock(&tls.lock);
    struct credential *found = credential_hold(shelf_find(&tls.shelf, hostname));
    pthread_mutex_unlock(&tls.lock);
    return found;
}

struct credential *tls_fallback(void)
{
    return hold_current(&tls.gateway);
}

uint64_t tls_stamp(void)
{
    pthread_mutex_lock(&tls.lock);
    uint64_t stamp = tls.shelf.stamp;
    pthread_mutex_unlock(&tls.lock);
    return stamp;
}
