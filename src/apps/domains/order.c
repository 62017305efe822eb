/* One order, as the store sees it: the account, the challenge and the result. */
#include "apps/domains/acme.h"
#include "apps/domains/certificates.h"
#include "base/log.h"
#include "engine/lane.h"
#include "store/certificates.h"
#include "store/cluster.h"

#include <inttypes.h>
#include <sys/param.h>

#define ACCOUNT "acme-account"

enum {
    WEEK_MILLISECONDS = 7 * 24 * 3600 * 1000
};

struct order_counts orders;

struct placing {
    struct acme_order acme;
    struct order *order;
    struct pool pool;
    struct buf account;
    struct str sealed, challenge;
    int64_t expires, form;
    bool stands;
};

static struct str seal(struct placing *placing, struct str pem)
{
    return key_seal(&apps.engine->seal_key, &placing->pool, CERTIFICATE_SEAL,
                    placing->order->hostname, pem);
}

static int commit(struct placing *placing, transaction *run)
{
    placing->stands = true;
    if (await_write(&placing->pool, run, placing) == STORE_OK && placing->stands)
        return 0;
    placing->order->result = ORDER_UNSETTLED;
    return error_set(&placing->order->error,
                     "the Host's store is out of reach, or a later order has taken over");
}

/* `account` comes with a new key, which counts only if the store has none that opens. */
static void agree_on_account(struct txn *txn, void *context)
{
    struct placing *placing = context;
    const struct key *key = &apps.engine->seal_key;
    const char *stored = store_get_meta(txn, ACCOUNT);
    AUTO_BUF pem = {.secret = true};
    AUTO_BUF text = {0};

    if (stored && buf_decode_base64(&text, str_of(stored)) &&
        key_unseal(key, &pem, ACCOUNT, "", buf_str(&text))) {
        buf_truncate(&placing->account, 0);
        buf_put(&placing->account, buf_str(&pem));
        return;
    }
    buf_truncate(&text, 0);
    buf_put_base64(&text, key_seal(key, txn_pool(txn), ACCOUNT, "", buf_str(&placing->account)));
    store_put_meta(txn, ACCOUNT, pool_copy(txn_pool(txn), text.ptr, text.len));
}

/* Renewal comes when two thirds of the time have passed, which suits certificates of any length. */
static void save(struct txn *txn, void *context)
{
    struct placing *placing = context;
    const struct order *order = placing->order;
    struct certificate_row row = store_get_certificate(txn, order->hostname);
    struct resource resource;

    placing->stands = order->stands(txn, order->context);
    if (!placing->stands)
        return;
    row.challenge = placing->challenge;
    if (placing->sealed.len) {
        row.sealed = placing->sealed;
        row.expires = placing->expires;
        row.renew_at = row.expires - (row.expires - clock_now()) / 3;
    }
    store_put_certificate(txn, &row);
    if (placing->sealed.len && store_get_resource(txn, order->uid, &resource)) {
        certificate_settle(txn, order->uid, order->hostname);
        placing->form = resource.form;
        store_announce(txn, resource.form);
    }
}

static int publish(struct acme_order *acme, struct str pem, struct error *error)
{
    struct placing *placing = CONTAINER(acme, struct placing, acme);

    (void)error;
    placing->challenge = seal(placing, pem);
    return commit(placing, save);
}

static int obtain(struct placing *placing)
{
    const char *hostname = placing->order->hostname;
    struct error *error = &placing->order->error;
    AUTO_CERTIFICATE account = {0};
    AUTO_CERTIFICATE issued = {0};
    AUTO_BUF pem = {.secret = true};

    if (certificate_new_key(&account, error) < 0 ||
        certificate_export(&placing->account, &account, error) < 0 ||
        commit(placing, agree_on_account) < 0)
        return -1;
    placing->acme = (struct acme_order){hostname, buf_str(&placing->account), publish};
    if (acme_issue(&pem, &placing->acme, error) < 0 ||
        certificate_parse(&issued, buf_str(&pem), "the CA's answer", error) < 0)
        return -1;
    placing->expires = (int64_t)gnutls_x509_crt_get_expiration_time(issued.chain[0]) * 1000;
    if (placing->expires <= clock_now() ||
        !gnutls_x509_crt_check_hostname(issued.chain[0], hostname))
        return error_set(error, "the CA's certificate has expired, or is for another name");
    placing->sealed = seal(placing, buf_str(&pem));
    return 0;
}

void order_place(void *order)
{
    struct placing placing = {.order = order, .account.secret = true};
    struct order *placed = order;

    orders.begun++;
    placed->result = ORDER_DONE;
    if (obtain(&placing) < 0 && placed->result == ORDER_DONE)
        placed->result = fiber_is_cancelled() ? ORDER_UNSETTLED : ORDER_FAILED;
    placing.challenge = STR("");
    if (commit(&placing, save) == 0 && placed->result == ORDER_DONE) {
        lanes_wake(apps.engine, placing.form);
        log_info("obtained a certificate", "resource", placed->uid, "hostname", placed->hostname);
    }
    orders.failed += placed->result == ORDER_FAILED;
    buf_free(&placing.account);
    pool_free(&placing.pool);
}

/* Each order is a debt of its share of a week. The store has the time at which all are paid off. */
int64_t order_charge(struct txn *txn, const char *space)
{
    AUTO_FREE char *name = xasprintf("acme-orders of %s", space);
    int64_t now = clock_now(), paid_at = 0;

    str_to_uint(str_of(store_get_meta(txn, name) ?: "0"), JSON_MAX_INTEGER, &paid_at);
    paid_at = MAX(paid_at, now) + WEEK_MILLISECONDS / apps_number("/acme/ordersPerWeek");
    if (paid_at - WEEK_MILLISECONDS > now)
        return paid_at - WEEK_MILLISECONDS;

    AUTO_FREE char *text = xasprintf("%" PRId64, paid_at);

    store_put_meta(txn, name, text);
    return 0;
}
