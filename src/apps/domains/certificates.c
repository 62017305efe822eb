#include "apps/domains/certificates.h"

#include "apps/logs.h"
#include "apps/records.h"
#include "base/log.h"
#include "base/uri.h"
#include "engine/documents.h"
#include "net/tls.h"
#include "store/certificates.h"
#include "store/claims.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    PAGE = 256,
    RENEWALS_AT_ONCE = 4,
    /* Public CAs allow about five failures an hour for a name. */
    FIRST_PAUSE_MILLISECONDS = 15 * 60 * 1000,
    MAX_DOUBLINGS = 4
};

static bool is_covered(const char *hostname)
{
    AUTO_CREDENTIAL *credential = tls_find(hostname);

    return credential != NULL;
}

static bool may_order(const char *hostname)
{
    return apps_setting("/acme") && !is_in_domain(hostname, "localhost");
}

const char *certificate_source(const char *hostname)
{
    return is_covered(hostname) ? "files" : may_order(hostname) ? "acme" : NULL;
}

static bool unseal(struct buf *out, const char *hostname, struct str sealed)
{
    return key_unseal(&apps.engine->seal_key, out, CERTIFICATE_SEAL, hostname, sealed);
}

struct credential *credential_unseal(const char *hostname, struct str sealed)
{
    AUTO_BUF pem = {.secret = true};
    struct certificate certificate;
    struct error error;

    if (!unseal(&pem, hostname, sealed) ||
        certificate_parse(&certificate, buf_str(&pem), hostname, &error) < 0)
        return NULL;
    return credential_new(&certificate, &error);
}

struct standing {
    bool ready;
    int64_t due; /* of its duty, or 0 */
};

/* A Resource whose first order is under way, or has failed, waits for its own Operation. */
static struct standing standing_of(struct txn *txn, const char *uid, const char *hostname)
{
    struct certificate_row row = store_get_certificate(txn, hostname);
    AUTO_BUF pem = {.secret = true};
    struct resource resource;

    if (is_covered(hostname))
        return (struct standing){.ready = true};
    if (row.expires > clock_now() && unseal(&pem, hostname, row.sealed))
        return (struct standing){true, .due = may_order(hostname) ? row.renew_at : row.expires};
    bool orders_now = uid && may_order(hostname) && store_get_resource(txn, uid, &resource) &&
                      resource.phase == PHASE_IDLE;
    return (struct standing){false, .due = orders_now ? clock_now() : 0};
}

bool certificate_is_ready(struct txn *txn, const char *hostname)
{
    return standing_of(txn, NULL, hostname).ready;
}

bool certificate_settle(struct txn *txn, const char *uid, const char *hostname)
{
    struct standing standing = standing_of(txn, uid, hostname);

    amend_observed(txn, uid, json_pack("{sb}", "tlsReady", standing.ready));
    duty_set(txn, &renewal_duty, uid, str_of(hostname), standing.due);
    return standing.due && standing.due <= clock_now();
}

void certificate_discard(struct txn *txn, const char *uid, const char *hostname)
{
    store_drop_certificate(txn, hostname);
    duty_drop(txn, &renewal_duty, uid, str_of(hostname));
}

struct renewal {
    struct duty *duty;
    bool is_due;
    int64_t began, expires;
    json_t *spec;
};

static void end_unless_due(struct txn *txn, void *context)
{
    struct renewal *renewal = context;
    const struct duty *duty = renewal->duty;

    renewal->is_due =
        duty_stands(txn, duty) && certificate_settle(txn, duty->owner, duty->name.ptr);
    if (!renewal->is_due) {
        duty_end(txn, duty);
    } else {
        renewal->expires = store_get_certificate(txn, duty->name.ptr).expires;
        renewal->spec = spec_of(txn, duty->owner);
    }
}

static bool renewal_stands(struct txn *txn, const void *duty)
{
    return duty_stands(txn, duty);
}

/* The next run comes no later than the expiry, which it must show. */
static void note_failure(const struct renewal *renewal, const char *cause)
{
    CLEANUP(version_release_pointer) struct version *version = NULL;
    struct duty *duty = renewal->duty;
    int64_t now = clock_now();

    duty->retry_at =
        now + ((int64_t)FIRST_PAUSE_MILLISECONDS << MIN(duty->attempts - 1, MAX_DOUBLINGS));
    if (renewal->expires > renewal->began)
        duty->retry_at = MIN(duty->retry_at, renewal->expires);
    log_error("cannot renew a certificate", "resource", duty->owner, "hostname", duty->name.ptr,
              "error", cause);
    if (version_select(referent_uid(renewal->spec, "/worker"), &version) == FOUND)
        worker_log(version, "error", "the certificate for %s is not renewed yet: %s",
                   duty->name.ptr, cause);
}

static void renew(struct duty *duty)
{
    struct order order = {duty->owner, duty->name.ptr, renewal_stands, duty,
                          .result = ORDER_UNSETTLED};
    struct renewal renewal = {duty, .began = clock_now()};

    if (await_write(&duty->pool, end_unless_due, &renewal) == STORE_OK && renewal.is_due)
        order_place(&order);
    if (order.result == ORDER_DONE)
        duty_finish(duty);
    else if (order.result == ORDER_FAILED)
        note_failure(&renewal, order.error.message);
    json_decref(renewal.spec);
}

const struct duty_kind renewal_duty = {"certificate", RENEWALS_AT_ONCE, 1, renew};

struct review {
    char after[HOSTNAME_SIZE];
    struct claim claims[PAGE];
    size_t seen, stale; /* the stale ones are moved to the front */
};

static bool is_stale(struct txn *txn, struct claim claim)
{
    struct standing standing = standing_of(txn, claim.holder, claim.name);
    json_auto_t *observed = observed_of(txn, claim.holder);

    return standing.ready != json_is_true(json_object_get(observed, "tlsReady")) ||
           (standing.due &&
            standing.due != duty_next(txn, &renewal_duty, claim.holder, str_of(claim.name)));
}

static void find_stale(struct txn *txn, void *context)
{
    struct review *review = context;

    review->stale = 0;
    review->seen = store_list_claims(txn, CLAIM_HOST, review->after, PAGE, review->claims);
    for (size_t i = 0; i < review->seen; i++)
        if (is_stale(txn, review->claims[i]))
            review->claims[review->stale++] = review->claims[i];
}

static void settle_stale(struct txn *txn, void *context)
{
    const struct review *review = context;

    for (const struct claim *claim = review->claims; claim < review->claims + review->stale;
         claim++) {
        const char *holder = store_claim_holder(txn, CLAIM_HOST, claim->name);

        if (holder)
            certificate_settle(txn, holder, claim->name);
    }
}

static void review_all(void *unused)
{
    struct review review = {0};

    (void)unused;
    while (!fiber_is_cancelled()) {
        AUTO_POOL pool = {0};

        if (await_long_read(&pool, find_stale, &review) != STORE_OK ||
            (review.stale && await_write(&pool, settle_stale, &review) != STORE_OK))
            fiber_sleep(1000);
        else if (review.seen < PAGE)
            return;
        else
            snprintf(review.after, sizeof review.after, "%s", review.claims[PAGE - 1].name);
    }
}

void certificates_review(void)
{
    static uint64_t reviewed = UINT64_MAX;

    if (reviewed != tls_stamp())
        loop_post(review_all, NULL);
    reviewed = tls_stamp();
}
