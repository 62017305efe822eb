#include "forms/address.h"

#include "apps/domains/certificates.h"
#include "engine/documents.h"
#include "forms/serving.h"
#include "store/claims.h"

static json_t *output_of(struct txn *txn, const char *uid)
{
    struct resource resource;

    return resource_load(txn, uid, &resource) ? json_from_store(txn, resource.output) : NULL;
}

/* The claim and the route stay, so the effect is partial. */
static void fail_for_want_of_source(struct outcome *outcome, const char *hostname)
{
    outcome->effect = EFFECT_PARTIAL;
    outcome_explain(outcome, VERDICT_FAILED, "no_certificate",
                    "this Host has no certificate for %s. Its operator can put one in the folder "
                    "gateway.certificates, or set acme.directory and acme.acceptTerms; then update "
                    "this Resource",
                    hostname);
}

void address_apply(struct txn *txn, const struct form_change *change, const char *hostname,
                   struct outcome *outcome)
{
    json_auto_t *output =
        hostname && change->action == ACTION_CREATE
            ? json_pack("{ss ss++}", "hostname", hostname, "url", "https://", hostname, "/")
            : output_of(txn, change->uid);

    hostname = json_get_text(output, "hostname");
    if (!hostname) /* the store has failed */
        return;
    if (change->action == ACTION_CREATE)
        store_add_claim(txn, CLAIM_HOST, hostname, change->uid);

    bool stays = change->action != ACTION_DELETE,
         ready = stays && certificate_is_ready(txn, hostname);
    if (!ready)
        certificate_discard(txn, change->uid, hostname);
    if (stays) {
        outcome->output = json_incref(output);
        outcome->observed = json_pack("{sb sb}", "tlsReady", ready, "activeDeploymentRouteReady",
                                      worker_is_ready(txn, referent_uid(change->spec, "/worker")));
    } else {
        store_drop_claims(txn, change->uid);
    }
    if (ready || !stays)
        outcome->verdict = VERDICT_SUCCEEDED;
    else if (!certificate_source(hostname))
        fail_for_want_of_source(outcome, hostname);
}

static bool call_stands(struct txn *txn, const void *call)
{
    return edge_call_stands(txn, call);
}

struct look {
    const struct order *order;
    const char *space;
    bool ready;
    int64_t room_at; /* 0 unless the Space has used up its orders */
};

/* An earlier call may have got it, or the operator may have brought one meanwhile. */
static void look_again(struct txn *txn, void *context)
{
    struct look *look = context;

    certificate_settle(txn, look->order->uid, look->order->hostname);
    look->ready = certificate_is_ready(txn, look->order->hostname);
    if (!look->ready && certificate_source(look->order->hostname))
        look->room_at = order_charge(txn, look->space);
}

static void fail_for_quota(struct outcome *outcome, const char *hostname, int64_t room_at)
{
    AUTO_BUF time = {0};

    clock_format(&time, room_at);
    outcome->effect = EFFECT_PARTIAL;
    outcome_explain(outcome, VERDICT_FAILED, "certificate_quota",
                    "no certificate was ordered for %s, since this Space has used up its orders "
                    "(acme.ordersPerWeek); update this Resource after %s",
                    hostname, time.ptr);
}

void address_perform(const struct edge_call *call, struct outcome *outcome)
{
    const char *hostname = json_get_text(json_object_get(call->resource, "output"), "hostname");
    struct order order = {call->uid, hostname, call_stands, call, .result = ORDER_DONE};
    struct look look = {&order, .space = call->space};

    if (!edge_write(call, outcome, look_again, &look))
        return;
    if (!look.ready && !certificate_source(hostname)) {
        fail_for_want_of_source(outcome, hostname);
        return;
    }
    if (look.room_at) {
        fail_for_quota(outcome, hostname, look.room_at);
        return;
    }
    if (!look.ready)
        loop_call(order_place, &order);
    if (order.result == ORDER_DONE) {
        outcome->verdict = VERDICT_SUCCEEDED;
    } else if (order.result == ORDER_UNSETTLED) {
        outcome_explain(outcome, VERDICT_UNKNOWN, "order_interrupted",
                        "the order for a certificate was cut short, and will be repeated");
    } else {
        outcome->effect = EFFECT_PARTIAL;
        outcome_explain(outcome, VERDICT_FAILED, "certificate_failed",
                        "there is no certificate for %s. The name must lead to this Host's gateway "
                        "on port 443; "
                        "update this Resource to try again. The cause: %s",
                        hostname, order.error.message);
    }
}
