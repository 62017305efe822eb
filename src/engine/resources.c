#include "engine/resources.h"

#include "engine/forms.h"

int resource_read(struct task *task, const char *uid, struct resource_view *out)
{
    const char *space = NULL;

    store_view_resource(task->txn, uid, &space, out);
    if (task_require_on_resource(task, space, MAY_READ) < 0)
        return -1;
    return out->document.ptr ? 0 : refuse(&task->problem, GONE, "this Resource was deleted");
}

void resources_list(struct task *task, struct resource_filter filter, const char *form_url,
                    resource_visitor *visit, void *context)
{
    filter.form = form_url ? form_id_of(task->engine, task->txn, form_url) : 0;
    if (form_url && !filter.form)
        return;
    if (filter.space && !(caller_permissions(task->caller, filter.space) & MAY_READ))
        return;
    filter.viewer = &task->caller->principal;
    store_list_resources(task->txn, &filter, visit, context);
}

int resource_list_referrers(struct task *task, const char *uid, struct span span,
                            resource_visitor *visit, void *context)
{
    struct resource_view target;

    /* A referrer is in the same Space, so the same permission covers it. */
    if (resource_read(task, uid, &target) < 0)
        return -1;
    store_list_referrers(task->txn, uid, span, visit, context);
    return 0;
}
