/* Extension routes about the gateway. */
#include "api/exchange.h"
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

const struct route application_routes[] = {
    {"GET", EXTENSION_ROOT "/gateway", .read = read_gateway},
    {"GET", EXTENSION_ROOT "/spaces/*/traffic", .read = authorize_traffic, .finish = write_traffic},
    {0},
};
