/* Giving queued instances a turn after a change of Deployment, a page in each commit. */
#include "apps/workflows/parts.h"

enum {
    RESUME_PAGE = 128
};

struct resumption {
    const struct duty *duty;
    struct buf after;
    bool has_more;
};

static void resume_some(struct txn *txn, void *argument)
{
    struct resumption *resumption = argument;
    const char *uid = resumption->duty->owner;
    struct instance page[RESUME_PAGE];
    size_t count = 0;

    if (duty_stands(txn, resumption->duty) && store_workflow_is_open(txn, uid))
        count = store_list_instances(txn, uid, INSTANCE_QUEUED, buf_str(&resumption->after),
                                     RESUME_PAGE, page);
    for (size_t i = 0; i < count; i++)
        duty_advance(txn, &workflow_duty, uid, page[i].id, clock_now());
    resumption->has_more = count == RESUME_PAGE;
    if (resumption->has_more) {
        buf_truncate(&resumption->after, 0);
        buf_put(&resumption->after, page[count - 1].id);
    } else {
        duty_end(txn, resumption->duty);
    }
}

void resume_all(const struct duty *duty)
{
    struct resumption resumption = {duty, .has_more = true};

    while (resumption.has_more && !fiber_is_cancelled()) {
        AUTO_POOL pool = {0};

        if (await_write(&pool, resume_some, &resumption) != STORE_OK)
            break;
    }
    buf_free(&resumption.after);
}

/* No instance has the empty ID, so that duty is the Workflow's own. */
void workflow_resume(struct txn *txn, const char *uid)
{
    if (store_workflow_is_open(txn, uid))
        duty_advance(txn, &workflow_duty, uid, STR(""), clock_now());
}
