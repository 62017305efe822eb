/* WorkerEndpoint: a name under the gateway's domain. */
#include "base/id.h"
#include "forms/address.h"
#include "forms/serving.h"
#include "store/claims.h"

#include <ctype.h>

enum {
    MAX_STEM_BYTES = 40,
    RANDOM_DIGITS = 8
};

static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    const char *worker = referent_uid(change->spec, "/worker");

    if (change->action == ACTION_DELETE)
        return 0;
    if (change->action == ACTION_CREATE && store_claim_holder(txn, CLAIM_ENDPOINT, worker))
        return refuse(problem, DEPENDENCY_CONFLICT, "/spec/worker has an Endpoint already");
    return require_of_worker(txn, worker, NEED_HTTP, NULL, problem);
}

/* The random part keeps a freed name, with browsers' cookies for it, from a stranger. */
static void propose_hostname(struct buf *out, struct txn *txn, const char *stem)
{
    buf_truncate(out, 0);
    for (; *stem && out->len < MAX_STEM_BYTES; stem++)
        if (isalnum((unsigned char)*stem) || out->ptr[out->len - 1] != '-')
            buf_putc(out, isalnum((unsigned char)*stem) ? (char)tolower(*stem) : '-');
    buf_printf(out, "%s%s.%s", out->ptr[out->len - 1] == '-' ? "" : "-",
               id_new(txn_pool(txn), 'e') + ID_LENGTH - RANDOM_DIGITS,
               json_string_value(apps_setting("/gateway/domain")));
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    const char *worker = referent_uid(change->spec, "/worker");
    AUTO_BUF hostname = {0};
    struct resource owner;

    if (change->action == ACTION_CREATE && store_get_resource(txn, worker, &owner)) {
        do
            propose_hostname(&hostname, txn, owner.name);
        while (store_claim_holder(txn, CLAIM_HOST, hostname.ptr));
        store_add_claim(txn, CLAIM_ENDPOINT, worker, change->uid);
    }
    address_apply(txn, change, hostname.ptr, outcome);
}

const struct edge_form worker_endpoint = {"forms/edge/worker-endpoint-0.3.0.json",
                                          .behaviour = {.relate = relate, .apply = apply},
                                          .lane = LANE_CERTIFICATES, .perform = address_perform};
