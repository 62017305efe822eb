/* Tako's own routes for Forms, Operations and references. */
#include "api/envelope.h"
#include "api/page.h"
#include "engine/documents.h"
#include "engine/operations.h"
#include "engine/resources.h"

static int list_forms(struct exchange *exchange)
{
    const char *url = query_get(exchange, "form");
    json_auto_t *descriptors = json_array();
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0)
        return -1;
    for (const struct form *form = exchange->task.engine->forms; form; form = form->next)
        if (url ? streq(url, form->url) : !is_v1_target(form->url))
            json_array_append(descriptors, form->descriptor->document);
    page_add_sorted(&page, descriptors, "url");
    return page_close(&page);
}

static bool add_operation(const struct operation *op, void *context)
{
    struct page *page = context;

    if (!page_add(page, str_of(op->id)))
        return false;
    operation_write(&page->exchange->out, op, true);
    return true;
}

static int list_operations(struct exchange *exchange)
{
    return page_of_operations(exchange, query_get(exchange, "space"), add_operation);
}

static int get_operation(struct exchange *exchange)
{
    struct operation op;

    if (operation_read(&exchange->task, exchange->segments[0], &op) < 0)
        return -1;
    operation_write(&exchange->out, &op, true);
    return 0;
}

static int resolve(struct exchange *exchange)
{
    static const struct field fields[] = {
        {"outcome", FIELD_TEXT, false}, {"effect", FIELD_TEXT, true}, {0}};
    struct problem *problem = &exchange->task.problem;
    struct str effect_name = json_str(json_object_get(exchange->body, "effect"));
    int effect = str_index(effect_name, effect_names, EFFECT_COUNT);
    int verdict = str_index(json_str(json_object_get(exchange->body, "outcome")), verdict_names,
                            VERDICT_COUNT);
    struct operation op;

    if (envelope_check(exchange->body, "", fields, problem) < 0)
        return -1;
    if (verdict != VERDICT_SUCCEEDED && verdict != VERDICT_FAILED && verdict != VERDICT_RETRY)
        return refuse(problem, INVALID_REQUEST,
                      "/outcome must be \"succeeded\", \"failed\" or \"retry\"");
    if (verdict == VERDICT_FAILED ? effect != EFFECT_NONE && effect != EFFECT_PARTIAL
                                  : effect_name.ptr != NULL)
        return refuse(problem, INVALID_REQUEST,
                      "/effect must be \"none\" or \"partial\" if the outcome is \"failed\", and "
                      "absent otherwise");
    if (operation_resolve(&exchange->task, exchange->segments[0], verdict, effect, &op) < 0)
        return -1;
    operation_write(&exchange->out, &op, true);
    return 0;
}

static int list_referrers(struct exchange *exchange)
{
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0 ||
        resource_list_referrers(&exchange->task, exchange->segments[0], page.span,
                                page_add_resource, &page) < 0)
        return -1;
    return page_close(&page);
}

const struct route extension_routes[] = {
    {"GET", EXTENSION_ROOT "/forms", .parameters = {"form", "limit", "cursor"}, .read = list_forms},
    {"GET", EXTENSION_ROOT "/operations", LONG_READ,
     .parameters = {"resource", "status", "space", "limit", "cursor"}, .read = list_operations},
    {"GET", EXTENSION_ROOT "/operations/*", .read = get_operation},
    {"POST", EXTENSION_ROOT "/operations/*/resolve", BODY, .write = resolve,
     .audit = "resolved an Operation"},
    {"GET", EXTENSION_ROOT "/resources/*/referrers", LONG_READ, .parameters = {"limit", "cursor"},
     .read = list_referrers},
    {"GET", EXTENSION_ROOT V1_EXTENSION "/operations/*", IN_V1, .read = get_operation},
    {"POST", EXTENSION_ROOT V1_EXTENSION "/operations/*/resolve", BODY | IN_V1, .write = resolve,
     .audit = "resolved an Operation"},
    {0},
};
