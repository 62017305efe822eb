/* The route for the classes that a Version exports. */
#include "api/exchange.h"
#include "apps/catalog.h"
#include "engine/documents.h"
#include "engine/resources.h"
#include "forms/serving.h"

static int get_classes(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *uid = exchange->segments[0];
    struct resource_view view;
    struct resource version;

    if (resource_read(task, uid, &view) < 0)
        return -1;

    /* Another Form's state is its target's own. */
    json_auto_t *resource = json_from_store(task->txn, view.document);
    if (!streq(json_get_text(resource, "form"), WORKER_VERSION) ||
        !resource_load(task->txn, uid, &version))
        return refuse(&task->problem, INVALID_REQUEST, "only a WorkerVersion has classes");

    json_auto_t *classes = version_classes(&version);
    json_t *answer = json_pack("{s[] s[] s{}}", "actors", "workflows", "methods");

    json_object_update_existing(answer, classes);
    return exchange_answer(exchange, answer);
}

const struct route class_routes[] = {
    {"GET", EXTENSION_ROOT "/resources/*/classes", .read = get_classes},
    {0},
};
