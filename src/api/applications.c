/* Extension routes about the gateway. */
#include "api/exchange.h"
#include "apps/domains/certificates.h"
#include "apps/domains/proof.h"
#include "apps/traffic.h"

static int read_gateway(struct exchange *exchange)
{
    return exchange_answer(exchange, json_pack("{si sO}", "port", apps.gateway_port, "domain",
                                               apps_setting("/gateway/domain")));
}

static int authorize_traffic(struct exchange *exchange)
{
    return task_require(&exchange->task, exchange->segments[0], MAY_READ);
}

static int write_traffic(struct exchange *exchange)
{
    return exchange_answer(exchange, traffic_of_space(exchange->segments[0]));
}

/* As for a create, since it makes the Host ask the same question. */
static int authorize_proof(struct exchange *exchange)
{
    const char *hostname;

    if (query_require(exchange, "hostname", &hostname) < 0)
        return -1;
    return task_require_space(&exchange->task, exchange->segments[0]);
}

static int write_proof(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    char hostname[HOSTNAME_SIZE];
    struct proof proof;

    hostname_normalize(hostname, str_of(query_get(exchange, "hostname")));
    if (hostname_is_reserved(hostname))
        return refuse(&task->problem, INVALID_REQUEST, "%s " RESERVED_RULE, hostname);
    if (proof_check(&proof, task->caller->principal.name, hostname, &task->problem) < 0)
        return -1;
    return exchange_answer(exchange,
                           json_pack("{ss s{ss ss ss} sb ss ss?}", "hostname", hostname, "record",
                                     "name", proof.name, "type", "TXT", "value", proof.value,
                                     "verified", proof.holds, "finding", proof.finding.message,
                                     "certificateSource", certificate_source(hostname)));
}

const struct route application_routes[] = {
    {"GET", EXTENSION_ROOT "/gateway", .read = read_gateway},
    {"GET", EXTENSION_ROOT "/spaces/*/traffic", .read = authorize_traffic, .finish = write_traffic},
    {"GET", EXTENSION_ROOT "/spaces/*/domain-proof", .parameters = {"hostname"},
     .read = authorize_proof, .finish = write_proof},
    {0},
};
