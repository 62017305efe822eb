/*
 * Reading the Resources that a plan is about. Nothing tells how large a Space is, so it is listed
 * for as long as asking for each name would take, and what is then still missing is asked for by
 * name. That never costs much more than twice the better of the two.
 */
#include "cli/catalog.h"
#include "cli/output.h"
#include "cli/plan/plan.h"

enum {
    PAGE_ITEMS = 100,
    NAMES_FOR_A_PAGE = 20, /* asked for side by side, in the time that one such page takes */
};

struct search {
    struct step *step;
    found_cb done;
    json_t *cursors; /* those already followed, as keys */
};

static void ask(struct search *search, const char *cursor);

static void end_search(struct search *search, tako_resource *resource, const tako_error *error)
{
    search->done(search->step, resource, error);
    json_decref(search->cursors);
    free(search);
}

static int take_named(tako_resource **out, const struct step *step, const json_t *page,
                      tako_error *error)
{
    const json_t *items = json_object_get(page, "items");

    if (!json_is_array(items))
        return fail(error, TAKO_EPROTOCOL, "the Host's page lacks `items`");
    if (json_array_size(items) == 0)
        return 0;
    if (tako_resource_from_json(out, json_array_get(items, 0), error) < 0)
        return TAKO_EPROTOCOL;
    if (streq((*out)->space, step->space) && streq((*out)->name, step->name))
        return 0;
    tako_resource_free(TAKE(*out));
    return fail(error, TAKO_EPROTOCOL, "the Host's list ignores its filters");
}

/* A Host that filters page by page may give empty ones before the one that has the name. */
static void on_page(json_t *page, const tako_error *error, void *payload)
{
    const char *cursor = json_get_text(page, "nextCursor");
    struct search *search = payload;
    tako_resource *resource = NULL;
    tako_error cause;

    if (!error && take_named(&resource, search->step, page, &cause) < 0)
        error = &cause;
    if (error || resource || !cursor) {
        end_search(search, resource, error);
    } else if (json_object_get(search->cursors, cursor)) {
        fail(&cause, TAKO_EPROTOCOL, "the Host's list goes round in a circle");
        end_search(search, NULL, &cause);
    } else {
        json_object_set(search->cursors, cursor, json_null());
        ask(search, cursor);
    }
}

static void ask(struct search *search, const char *cursor)
{
    const struct step *step = search->step;
    const char *query[] = {"space", step->space, "name", step->name, "cursor", cursor, NULL};
    tako_call call = {TAKO_INIT, .path = "/resources", .query = query};
    tako_error error;

    if (tako_call_start(step->plan->session->client, &call, on_page, search, &error) < 0)
        end_search(search, NULL, &error);
}

void step_find(struct step *step, found_cb done)
{
    struct search *search = xmalloc(sizeof *search);

    *search = (struct search){step, done, json_object()};
    ask(search, NULL);
}

static void keep_found(struct step *step, tako_resource *resource, const tako_error *error)
{
    step->current = resource;
    if (error)
        step->plan->session->api = *error;
}

struct scan {
    struct plan *plan;
    int64_t missing, items_left;
};

static int visit(const tako_resource *resource, void *payload)
{
    struct scan *scan = payload;
    struct step *step = plan_step_named(scan->plan, resource->space, resource->name);

    /* A name comes twice if it was deleted and made again during the list. The later one counts. */
    if (step) {
        scan->missing -= !step->current;
        tako_resource_free(step->current);
        tako_resource_from_json(&step->current, resource->json, NULL);
    }
    progress("Reading Resources: %lld to find", (long long)scan->missing);
    return scan->missing == 0 || scan->items_left-- == 0;
}

/* 1 if some of the `wanted` may be there without having been seen. */
static int scan_space(struct plan *plan, const char *space, int64_t wanted)
{
    struct session *session = plan->session;
    const tako_discovery *discovery = tako_client_discover(session->client, &session->api);

    if (!discovery)
        return -1;

    int64_t page = discovery->max_page_size < PAGE_ITEMS ? discovery->max_page_size : PAGE_ITEMS;
    struct scan scan = {plan, wanted, wanted / NAMES_FOR_A_PAGE * page - 1};

    if (scan.items_left < 0)
        return 1;
    return tako_resource_list(session->client, &(tako_filter){TAKO_INIT, .space = space}, visit,
                              &scan, &session->api);
}

static void on_last_operation(json_t *operation, __attribute__((unused)) const tako_error *error,
                              void *payload)
{
    struct step *step = payload;

    step->last_error =
        session_keep(step->plan->session, tako_json_text(operation, "/error/message"));
}

static void ask_last_error(struct step *step)
{
    AUTO_FREE char *path = xasprintf("/operations/%s", step->current->last_operation);

    tako_call_start(step->plan->session->client, &(tako_call){TAKO_INIT, .path = path},
                    on_last_operation, step, NULL);
}

static void settle_step(struct step *step)
{
    const tako_resource *current = step->current;
    AUTO_FREE char *stand_in = xasprintf("to-be-created-%zu", step->index);

    step_set_uid(step, current && current->phase != TAKO_PHASE_DELETING ? current->uid : stand_in);
    if (current && current->phase == TAKO_PHASE_ERROR && step->document && !step->is_doomed)
        ask_last_error(step);
}

static int read_resources(struct plan *plan)
{
    struct session *session = plan->session;
    json_auto_t *wanted = json_object();
    const char *space;
    json_t *count;

    for (EACH_STEP(step, plan->steps)) {
        if (!(count = json_object_get(wanted, step->space)))
            json_object_set_new(wanted, step->space, count = json_integer(0));
        json_integer_set(count, json_integer_value(count) + 1);
    }
    json_object_foreach(wanted, space, count) {
        /* Finding nothing would count as success. */
        if (plan->destroys && space_check(session, space) < 0)
            return -1;

        int more = scan_space(plan, space, json_integer_value(count));

        if (more < 0)
            return api_failed(session);
        json_integer_set(count, more);
    }
    session->api.code = TAKO_OK;
    for (EACH_STEP(step, plan->steps))
        if (!step->current && json_integer_value(json_object_get(wanted, step->space)))
            step_find(step, keep_found);
    tako_client_run(session->client);
    return session->api.code == TAKO_OK ? 0 : api_failed(session);
}

int plan_find(struct plan *plan)
{
    if (!plan->known && read_resources(plan) < 0)
        return -1;
    for (EACH_STEP(step, plan->steps)) {
        json_t *known = json_object_get(plan->known, step->name);

        if (known)
            tako_resource_from_json(&step->current, known, NULL);
        settle_step(step);
    }
    tako_client_run(plan->session->client);
    return 0;
}
