/* WorkerCustomDomain: a name of the user's own, once DNS shows that it is theirs. */
#include "apps/domains/proof.h"
#include "forms/address.h"
#include "forms/serving.h"
#include "store/claims.h"

static bool read_hostname(char out[HOSTNAME_SIZE], const struct form_change *change)
{
    return hostname_normalize(out, json_str(json_object_get(change->spec, "hostname")));
}

static int admit(const struct form_change *change, struct problem *problem)
{
    char hostname[HOSTNAME_SIZE];

    if (!read_hostname(hostname, change))
        return refuse(problem, INVALID_SPEC, "/spec/hostname must be " HOSTNAME_RULE);
    if (change->action == ACTION_CREATE && hostname_is_reserved(hostname))
        return refuse(problem, INVALID_SPEC, "/spec/hostname " RESERVED_RULE);
    return 0;
}

static int inquire(const struct form_change *change, struct problem *problem)
{
    char hostname[HOSTNAME_SIZE];
    struct proof proof;

    read_hostname(hostname, change);
    if (proof_check(&proof, change->principal, hostname, problem) < 0)
        return -1;
    if (proof.holds)
        return 0;
    return refuse(
        problem, DEPENDENCY_CONFLICT,
        "/spec/hostname needs proof that it is yours. Add the DNS record %s. TXT \"%s\" (%s)",
        proof.name, proof.value, proof.finding.message);
}

/* It follows the proof, so only those who control a name learn whether it is taken. */
static int relate(struct txn *txn, const struct form_change *change, struct problem *problem)
{
    char hostname[HOSTNAME_SIZE];

    if (change->action == ACTION_DELETE)
        return 0;
    if (require_of_worker(txn, referent_uid(change->spec, "/worker"), NEED_HTTP, NULL, problem) < 0)
        return -1;
    read_hostname(hostname, change);
    if (change->action == ACTION_CREATE && store_claim_holder(txn, CLAIM_HOST, hostname))
        return refuse(
            problem, DEPENDENCY_CONFLICT,
            "/spec/hostname is claimed by another Resource on this Host; delete that one first");
    return 0;
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    char hostname[HOSTNAME_SIZE];

    read_hostname(hostname, change);
    address_apply(txn, change, hostname, outcome);
    json_object_set_new(outcome->observed, "dnsControlVerified", json_true());
}

const struct edge_form worker_custom_domain = {
    "forms/edge/worker-custom-domain-0.3.0.json",
    .behaviour = {.admit = admit, .inquire = inquire, .relate = relate, .apply = apply},
    .lane = LANE_CERTIFICATES, .perform = address_perform};
