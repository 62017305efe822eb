/* The route for a Worker's log. */
#include "apps/logs.h"

#include "api/exchange.h"
#include "engine/resources.h"

static int authorize(struct exchange *exchange)
{
    const char *uid = exchange->segments[0];
    struct resource_view view;
    struct error error;

    if (resource_read(&exchange->task, uid, &view) < 0)
        return -1;

    json_auto_t *resource = json_parse(view.document, JSON_WRAPPED, &error);
    if (!str_equal(json_str(json_object_get(resource, "form")), STR(MODULE_WORKER)))
        return refuse(&exchange->task.problem, INVALID_REQUEST, "only a ModuleWorker has a log");
    return 0;
}

static int write_logs(struct exchange *exchange)
{
    int64_t after = 0;

    str_to_uint(str_of(query_get(exchange, "after") ?: "0"), JSON_MAX_INTEGER, &after);
    return exchange_answer(exchange, logs_read(exchange->segments[0], after));
}

const struct route log_routes[] = {
    {"GET", EXTENSION_ROOT "/resources/*/logs", .parameters = {"after"}, .read = authorize,
     .finish = write_logs},
    {0},
};
