/* The routes that need no token: health, metrics, the manual and Forms' pages. */
#include "api/exchange.h"

static int health(struct exchange *exchange)
{
    return exchange_answer(exchange, json_pack("{ss}", "status", "ok"));
}

static int readiness(struct exchange *exchange)
{
    if (!store_stats(exchange->task.engine->store).writable)
        return check_store(STORE_UNAVAILABLE, &exchange->task.problem);
    return health(exchange);
}

const struct route service_routes[] = {
    {"GET", "/healthz", WHILE_STOPPING, .prepare = health},
    {"GET", "/readyz", .prepare = readiness},
    {"GET", "/metrics", WHILE_STOPPING | LONG_READ | WITHOUT_STORE, .prepare = metrics_write,
     .read = metrics_write_stored},
    {"GET", "/docs/*", .prepare = docs_write},
    {"GET", "/docs/forms/*", .prepare = docs_write},
    {"GET", "/docs/", .prepare = docs_write},
    {"GET", "/docs", .prepare = docs_write},
    {"GET", "/", .prepare = docs_write},
    {"GET", "(form)", FORM_PAGE, .prepare = docs_write_form},
    {0},
};
