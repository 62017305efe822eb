/* The routes outside the API: health, metrics, the manual, OpenAPI and Forms' pages. */
#include "api/exchange.h"
#include "base/embedded.h"
#include "base/yaml.h"
#include "net/loop.h"

#include <assert.h>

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

/* Parsed for each request, so that it costs a Host no memory until someone asks. */
static void write_openapi(void *out)
{
    const char *path = "src/api/openapi.yaml";
    struct error error;
    struct yaml *yaml = yaml_parse(embedded_find(host_files, path), path, &error);

    assert(yaml);
    json_write(out, yaml_document(yaml, 0));
    yaml_free(yaml);
}

static int openapi(struct exchange *exchange)
{
    offload(write_openapi, &exchange->out);
    return 0;
}

const struct route service_routes[] = {
    {"GET", "/healthz", WHILE_STOPPING, .prepare = health},
    {"GET", "/readyz", .prepare = readiness},
    {"GET", "/metrics", WHILE_STOPPING | LONG_READ | WITHOUT_STORE | OPEN_LOCALLY,
     .prepare = metrics_write, .read = metrics_write_stored},
    {"GET", "/openapi.json", .prepare = openapi},
    {"GET", "/docs/*", .prepare = docs_write},
    {"GET", "/docs/forms/*", .prepare = docs_write},
    {"GET", "/docs/", .prepare = docs_write},
    {"GET", "/docs", .prepare = docs_write},
    {"GET", "/", .prepare = docs_write},
    {"GET", "(form)", FORM_PAGE, .prepare = docs_write_form},
    {0},
};
