/* The operator's certificates come first, then those in the store, and then the gateway's own. */
#include "gateway/handshake.h"

#include "apps/catalog.h"
#include "apps/domains/certificates.h"
#include "base/index.h"
#include "base/uri.h"
#include "net/tls.h"
#include "store/certificates.h"

#define ACME_PROTOCOL "acme-tls/1"

enum {
    UNUSED_MILLISECONDS = 10 * 60 * 1000
};

/* A stored certificate. Names that have none are not kept, so strangers take no memory. */
struct known {
    const char *hostname;
    struct credential *credential;
    struct buf sealed;
    uint64_t epoch;
    struct timer timer;
};

static gnutls_certificate_credentials_t credentials;
static gnutls_datum_t ticket_key;
static struct index known_names;

static void forget(struct timer *timer)
{
    struct known *known = CONTAINER(timer, struct known, timer);

    timer_set(timer, NEVER);
    index_remove(&known_names, known);
    credential_release(known->credential);
    buf_free(&known->sealed);
    free((char *)known->hostname);
    free(known);
}

static struct known *remember(const struct certificate_row *row)
{
    struct credential *credential = credential_unseal(row->hostname, row->sealed);

    if (!credential)
        return NULL;
    struct known *known = xmalloc(sizeof *known);
    *known = (struct known){xstrdup(row->hostname), credential, .timer.fire = forget};
    buf_put(&known->sealed, row->sealed);
    index_add(&known_names, known);
    return known;
}

static void read_row(struct txn *txn, void *context)
{
    struct certificate_row *row = context;

    *row = store_get_certificate(txn, row->hostname);
}

/* While the store is away, what was read before still stands. */
static struct known *refresh(const char *hostname)
{
    struct certificate_row row = {.hostname = hostname};
    uint64_t epoch = catalog_epoch();
    AUTO_POOL pool = {0};
    enum store_result result = await_read(&pool, read_row, &row);
    struct known *known = index_find(&known_names, hostname);

    if (result != STORE_OK)
        return known;
    if (known && !str_equal(buf_str(&known->sealed), row.sealed))
        forget(&TAKE(known)->timer);
    if (!known)
        known = remember(&row);
    if (known)
        known->epoch = epoch;
    return known;
}

static struct credential *find_stored(const char *hostname)
{
    struct known *known = index_find(&known_names, hostname);

    if (!known || known->epoch != catalog_epoch())
        known = refresh(hostname);
    if (!known)
        return NULL;
    timer_set(&known->timer, clock_steady() + UNUSED_MILLISECONDS);
    return credential_hold(known->credential);
}

static struct credential *find_challenge(const char *hostname)
{
    struct certificate_row row = {.hostname = hostname};
    AUTO_POOL pool = {0};

    return await_read(&pool, read_row, &row) == STORE_OK
               ? credential_unseal(hostname, row.challenge)
               : NULL;
}

static bool is_challenge(gnutls_session_t session)
{
    gnutls_datum_t protocol;

    return gnutls_alpn_get_selected_protocol(session, &protocol) == 0 &&
           str_equal((struct str){(char *)protocol.data, protocol.size}, STR(ACME_PROTOCOL));
}

static struct credential *choose(gnutls_session_t session)
{
    char given[HOSTNAME_SIZE + 1], hostname[HOSTNAME_SIZE];
    size_t len = sizeof given;
    bool is_named = gnutls_server_name_get(session, given, &len, &(unsigned){0}, 0) == 0 &&
                    hostname_normalize(hostname, (struct str){given, len});

    if (is_challenge(session))
        return is_named ? find_challenge(hostname) : NULL;

    struct credential *found = is_named ? tls_find(hostname) : NULL;
    if (is_named && !found)
        found = find_stored(hostname);
    return found ? found : tls_fallback();
}

/* GnuTLS holds no lock around this call, so its fiber may wait for the store. */
static int present(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                   const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                   gnutls_pcert_st **chain, unsigned *length, gnutls_privkey_t *key)
{
    /* It comes twice if the client must say its hello again. */
    if (!gnutls_session_get_ptr(session))
        gnutls_session_set_ptr(session, choose(session));
    return credential_present(session, issuers, issuer_count, algorithms, algorithm_count, chain,
                              length, key);
}

gnutls_session_t handshake_begin(void)
{
    static const gnutls_datum_t protocols[] = {
        {(unsigned char *)"http/1.1", sizeof "http/1.1" - 1},
        {(unsigned char *)ACME_PROTOCOL, sizeof ACME_PROTOCOL - 1},
    };
    gnutls_session_t session = tls_session_new(GNUTLS_SERVER, credentials);

    gnutls_alpn_set_protocols(session, protocols, COUNT(protocols), GNUTLS_ALPN_SERVER_PRECEDENCE);
    gnutls_session_ticket_enable_server(session, &ticket_key);
    return session;
}

bool handshake_end(gnutls_session_t session)
{
    return tls_end_handshake(session) && !is_challenge(session);
}

void handshakes_start(void)
{
    if (gnutls_certificate_allocate_credentials(&credentials) < 0 ||
        gnutls_session_ticket_key_generate(&ticket_key) < 0)
        abort();
    gnutls_certificate_set_retrieve_function2(credentials, present);
}

void handshakes_stop(void)
{
    for (struct known *known; (known = index_any(&known_names));)
        forget(&known->timer);
    gnutls_certificate_free_credentials(TAKE(credentials));
    gnutls_memset(ticket_key.data, 0, ticket_key.size);
    gnutls_free(ticket_key.data);
}
