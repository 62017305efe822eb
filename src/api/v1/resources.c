/* read and observe, and a list for `tako`, which v1 itself lacks. */
#include "api/page.h"
#include "api/v1/lane.h"
#include "apps/apps.h"
#include "engine/dispatch.h"
#include "engine/lane.h"

/* Each may have a driver's process, beside those that the driver's `concurrency` allows. */
enum {
    MAX_OBSERVATIONS = 32
};

static atomic_int observations;

struct observation {
    struct task *task;
    const struct form *target;
    struct v1_resource record;
};

static int get_resource(struct exchange *exchange)
{
    AUTO_SUBJECT subject = {0};

    if (subject_open(&subject, exchange, NULL, MAY_READ) < 0 || subject_find(&subject) < 0 ||
        subject_require_present(&subject) < 0)
        return -1;
    record_answer(exchange, &subject.record);
    return 0;
}

static int begin_observation(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    AUTO_SUBJECT subject = {0};

    if (subject_open(&subject, exchange, NULL, MAY_READ) < 0 || subject_find(&subject) < 0 ||
        subject_check_fences(&subject) < 0 || subject_require_offer(&subject, "observe") < 0 ||
        v1_form_require_target(task, &subject.form) < 0)
        return -1;

    struct observation observation = {task, form_by_url(task->engine, subject.form.package.target),
                                      subject.record};
    exchange->state = pool_copy(&task->pool, &observation, sizeof observation);
    return 0;
}

static int make_call(struct step *step, const struct form *target, struct problem *problem)
{
    step_call(step, lane_target(target->lane));
    if (step->outcome.verdict == VERDICT_SUCCEEDED)
        return check_store(step_record(step), problem);
    return refuse(problem,
                  streq(step->outcome.code, "driver_timeout") ? DEADLINE_EXCEEDED
                                                              : TEMPORARILY_UNAVAILABLE,
                  "the target could not be observed: %s", step->outcome.message);
}

/* As the engine's observer does. One that is not idle is shown as it stands. */
static void observe(void *argument)
{
    const struct observation *observation = argument;
    struct task *task = observation->task;
    struct txn *txn = store_read_begin(task->engine->store, &task->pool);
    struct step *step = step_observe(task->engine, txn, observation->record.uid);

    if (check_store(store_read_end(task->engine->store, txn), &task->problem) == 0 && step)
        make_call(step, observation->target, &task->problem);
    step_free(step);
}

static void read_again(struct txn *txn, void *context)
{
    struct observation *observation = context;
    int64_t generation = observation->record.generation;

    if (!store_v1_get_resource(txn, observation->record.uid, &observation->record))
        refuse(&observation->task->problem, NOT_FOUND, "the Resource has just been deleted");
    else if (observation->record.generation != generation)
        refuse(&observation->task->problem, GENERATION_CONFLICT, "the Resource has just changed");
}

static int finish_observation(struct exchange *exchange)
{
    struct observation *observation = exchange->state;
    struct task *task = &exchange->task;

    if (++observations > MAX_OBSERVATIONS)
        refuse(&task->problem, RATE_LIMITED, "%d observations are under way", MAX_OBSERVATIONS);
    else if (!observation->target->behaviour->never_drifts)
        offload(observe, observation);
    observations--;
    if (task->problem.code ||
        check_store(await_read(&task->pool, read_again, observation), &task->problem) < 0 ||
        task->problem.code)
        return -1;
    buf_puts(&exchange->out, "{\"resource\":");
    record_answer(exchange, &observation->record);
    buf_putc(&exchange->out, '}');
    return 0;
}

static bool add_to_page(const struct v1_view *view, void *context)
{
    struct page *page = context;
    struct buf *out = &page->exchange->out;

    if (!page_add(page, str_of(view->address)))
        return false;
    buf_printf(out,
               "{\"phase\":\"%s\",\"lastOperation\":\"" V1_OPERATION_PREFIX "%s\",\"resource\":",
               phase_names[view->phase], view->last_operation);
    buf_put(out, view->document);
    buf_putc(out, '}');
    return true;
}

/* An address starts with the name and a dot, so those of one name lie together. */
static int list_resources(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *space, *name = query_get(exchange, "name");
    const char *prefix = name ? pool_printf(&task->pool, "%s.", name) : "";
    AUTO_PAGE page = {0};

    if (query_require(exchange, "space", &space) < 0)
        return -1;
    space = pool_printf(&task->pool, V1_MARK "%s", space);
    if (task_require(task, space, MAY_READ) < 0 || page_open(&page, exchange) < 0)
        return -1;
    store_v1_list_resources(task->txn, space, prefix, page.span, add_to_page, &page);
    return page_close(&page);
}

const struct route v1_resource_routes[] = {
    {"GET", RESOURCE_PATH, V1_WIRE, EXACT_QUERY, .read = get_resource},
    {"POST", RESOURCE_PATH "/observe", V1_WIRE, EXACT_QUERY, .read = begin_observation,
     .finish = finish_observation},
    {"GET", EXTENSION_ROOT V1_EXTENSION "/resources", IN_V1 | LONG_READ,
     .parameters = {"space", "name", "limit", "cursor"}, .read = list_resources},
    {0},
};
