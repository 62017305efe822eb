/* Takoform Host API v2. */
#include "api/envelope.h"
#include "api/page.h"
#include "api/v2_changes.h"
#include "engine/documents.h"
#include "engine/offerings.h"
#include "engine/operations.h"
#include "engine/resources.h"

static int discover(struct exchange *exchange)
{
    const struct settings *settings = exchange->task.engine->settings;
    const char *origin = exchange->api->origin;

    /* clang-format off */
    return exchange_answer(exchange, json_pack(
        "{ss ss+ ss+ s{s[s] ss+} s{sb sb sb} s{sI sI sI}}",
        "api", API_NAME,
        "baseUrl", origin, API_ROOT,
        "documentation", origin, "/docs/api",
        "authentication", "schemes", "Bearer", "documentation", origin, "/docs/access",
        "capabilities", "offerings", offerings_are_on(exchange->task.engine),
                        "previews", true, "privateInputs", true,
        "limits", "maxRequestBytes", (json_int_t)settings->max_request_bytes,
                  "maxPageSize", (json_int_t)settings->max_page_size,
                  "replayWindowSeconds", (json_int_t)settings->replay_window_seconds));
    /* clang-format on */
}

static int support(struct exchange *exchange)
{
    const char *url;

    if (query_require(exchange, "form", &url) < 0)
        return -1;

    const struct descriptor *descriptor = form_descriptor(exchange->task.engine, url);
    json_t *operations =
        descriptor ? json_pack("[ssss]", "create", "read", "update", "delete") : json_array();
    return exchange_answer(exchange,
                           json_pack("{ss sb so sb}", "form", url, "supported", descriptor != NULL,
                                     "operations", operations, "privateInputs",
                                     descriptor && descriptor->private_inputs));
}

static int list_offerings(struct exchange *exchange)
{
    const struct engine *engine = exchange->task.engine;
    const char *url, *space;
    AUTO_PAGE page = {0};

    if (query_require(exchange, "form", &url) < 0 || query_require(exchange, "space", &space) < 0 ||
        page_open(&page, exchange) < 0)
        return -1;
    if (form_descriptor(engine, url) && caller_permissions(exchange->task.caller, space) &&
        store_space_load(exchange->task.txn, space) >= 0) {
        json_auto_t *offerings = offerings_list(engine, url);

        page_add_sorted(&page, offerings, "id");
    }
    return page_close(&page);
}

static int list_resources(struct exchange *exchange)
{
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0)
        return -1;
    struct resource_filter filter = {
        .space = query_get(exchange, "space"),
        .name = query_get(exchange, "name"),
        .span = page.span,
    };
    resources_list(&exchange->task, filter, query_get(exchange, "form"), page_add_resource, &page);
    return page_close(&page);
}

static void foresee_resource(struct exchange *exchange)
{
    store_foresee_view(exchange->task.txn, exchange->segments[0]);
}

static int get_resource(struct exchange *exchange)
{
    struct resource_view view;

    if (resource_read(&exchange->task, exchange->segments[0], &view) < 0)
        return -1;
    resource_write(&exchange->out, exchange->task.engine, &view);
    return 0;
}

static void foresee_operation(struct exchange *exchange)
{
    store_foresee_operation(exchange->task.txn, exchange->segments[0]);
}

static int get_operation(struct exchange *exchange)
{
    struct operation op;

    if (operation_read(&exchange->task, exchange->segments[0], &op) < 0)
        return -1;
    operation_write(&exchange->out, &op, false);
    return 0;
}

static int parse_replenishment(struct exchange *exchange)
{
    static const struct field fields[] = {{"privateInputs", FIELD_STRING_MAP, false}, {0}};

    return envelope_check(exchange->body, "", fields, &exchange->task.problem);
}

static int replenish(struct exchange *exchange)
{
    const json_t *inputs = json_object_get(exchange->body, "privateInputs");
    struct operation op;

    if (operation_replenish(&exchange->task, exchange->segments[0], inputs, &op) < 0)
        return -1;
    operation_write(&exchange->out, &op, false);
    return 0;
}

const struct route v2_routes[] = {
    {"GET", API_ROOT "/resources/*", .foresee = foresee_resource, .read = get_resource},
    {"GET", API_ROOT "/operations/*", .foresee = foresee_operation, .read = get_operation},
    {"GET", API_ROOT "/resources", LONG_READ,
     .parameters = {"space", "name", "form", "limit", "cursor"}, .read = list_resources},
    {"POST", API_ROOT "/resources", BODY, .prepare = v2_parse_create, .foresee = v2_foresee,
     .write = v2_submit},
    {"PUT", API_ROOT "/resources/*", BODY, .prepare = v2_parse_update, .foresee = v2_foresee,
     .write = v2_submit},
    {"DELETE", API_ROOT "/resources/*", .prepare = v2_parse_delete, .foresee = v2_foresee,
     .write = v2_submit},
    {"PUT", API_ROOT "/operations/*/private-inputs", BODY, .prepare = parse_replenishment,
     .write = replenish},
    {"POST", API_ROOT "/previews", BODY | LONG_READ, .prepare = v2_parse_preview,
     .read = v2_preview},
    {"GET", API_ROOT "/offerings", OFFERINGS, .parameters = {"form", "space", "limit", "cursor"},
     .read = list_offerings},
    {"GET", API_ROOT "/support", .parameters = {"form"}, .read = support},
    {"GET", DISCOVERY_PATH, .prepare = discover},
    {0},
};
