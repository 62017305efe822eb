/* Tako's own routes for looking over a Space: counts, search, activity and graphs of references. */
#include "store/survey.h"

#include "api/page.h"
#include "base/clock.h"
#include "engine/documents.h"
#include "engine/forms.h"
#include "engine/resources.h"

enum {
    MINUTE = 60 * 1000,
    MOST_TALLIES = 60,
    /* A graph has at most this many Resources on each side, and neighbours for each of them. */
    SIDE_NODES = 24,
    NODE_NEIGHBOURS = 12,
};

static int require_space(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *space = exchange->segments[0];

    if (!caller_permissions(task->caller, space) || store_space_load(task->txn, space) < 0)
        return refuse(&task->problem, NOT_FOUND, "there is no Space %s", space);
    return task_require(task, space, MAY_READ);
}

/* Without an `op`, it gets the Resource's last one, unless that succeeded or has expired. */
static void write_summary(struct exchange *exchange, const struct summary *summary,
                          const struct operation *op)
{
    struct task *task = &exchange->task;
    struct buf *out = &exchange->out;
    struct operation last;

    if (!op && summary->phase != PHASE_IDLE &&
        store_get_operation(task->txn, summary->last_operation, &last))
        op = &last;
    exchange_answer(exchange, json_pack("{ss ss ss? ss? sI ss ss sb}", "uid", summary->uid, "space",
                                        summary->space, "name", summary->name, "form",
                                        form_url_of(task->engine, task->txn, summary->form),
                                        "generation", (json_int_t)summary->generation, "phase",
                                        phase_names[summary->phase], "lastOperation",
                                        summary->last_operation, "drifted", summary->drifted));
    buf_truncate(out, out->len - 1);
    if (summary->former_name)
        buf_printf(out, ",\"formerName\":\"%s\"", summary->former_name);
    if (op) {
        buf_puts(out, ",\"operation\":");
        operation_write(out, op, true);
    }
    buf_putc(out, '}');
}

static void add_form_count(const char *url, int64_t count, void *forms)
{
    json_array_append_new(forms, json_pack("{ss sI}", "form", url, "count", (json_int_t)count));
}

static json_t *tallies_of(struct txn *txn, const char *space, int minutes, int count)
{
    struct tally tallies[MOST_TALLIES] = {0};
    json_t *list = json_array();

    store_tally_operations(txn, space, (int64_t)minutes * MINUTE, tallies, count);
    for (const struct tally *tally = tallies; tally < tallies + count; tally++) {
        AUTO_BUF time = {0};

        clock_format(&time, tally->start);
        json_array_append_new(list, json_pack("{ss sI sI}", "time", time.ptr, "succeeded",
                                              (json_int_t)tally->succeeded, "failed",
                                              (json_int_t)tally->failed));
    }
    return list;
}

static json_t *attention_of(struct txn *txn, const char *space)
{
    json_t *counts = json_object();

    for (int state = STATE_ERROR; state <= STATE_DRIFTED; state++)
        json_object_set_new(counts, summary_state_names[state],
                            json_integer(store_count_trouble(txn, space, state)));
    for (int status = OP_WAITING_INPUT; status <= OP_RECONCILING; status++)
        json_object_set_new(counts, op_status_names[status],
                            json_integer(store_count_status(txn, space, status)));
    return counts;
}

static int get_overview(struct exchange *exchange)
{
    struct txn *txn = exchange->task.txn;
    const char *space = exchange->segments[0];

    if (require_space(exchange) < 0)
        return -1;

    json_t *forms = json_array();
    store_count_forms(txn, space, add_form_count, forms);
    return exchange_answer(exchange, json_pack("{so so s{so so}}", "forms", forms, "attention",
                                               attention_of(txn, space), "operations", "minutes",
                                               tallies_of(txn, space, 1, MOST_TALLIES), "hours",
                                               tallies_of(txn, space, 60, 24)));
}

static bool add_found(const struct summary *summary, void *context)
{
    struct page *page = context;

    if (!page_add(page, str_of(summary->name)))
        return false;
    write_summary(page->exchange, summary, NULL);
    return true;
}

static int search_resources(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    const char *form = query_get(exchange, "form"), *state = query_get(exchange, "state");
    const char *part = query_get(exchange, "contains");
    AUTO_PAGE page = {0};

    if (require_space(exchange) < 0 || page_open(&page, exchange) < 0)
        return -1;

    struct search search = {
        .space = exchange->segments[0],
        .prefix = "",
        .part = part ? part : "",
        .form = form ? form_id_of(task->engine, task->txn, form) : 0,
        .state = state ? str_index(str_of(state), summary_state_names, STATE_ANY) : STATE_ANY,
        .span = page.span,
    };
    if ((!form || search.form) && strlen(search.part) <= NAME_MAX_BYTES)
        store_search(task->txn, &search, add_found, &page);
    return page_close(&page);
}

static bool add_whole(const struct summary *summary, void *context)
{
    struct page *page = context;
    struct exchange *exchange = page->exchange;
    struct resource_view view;

    if (!page_add(page, str_of(summary->name)) ||
        resource_read(&exchange->task, summary->uid, &view) < 0)
        return false;
    resource_write(&exchange->out, exchange->task.engine, &view);
    return true;
}

static int list_by_prefix(struct exchange *exchange)
{
    struct search search = {.part = "", .state = STATE_ANY};
    AUTO_PAGE page = {0};

    if (query_require(exchange, "space", &search.space) < 0 ||
        query_require(exchange, "prefix", &search.prefix) < 0 || page_open(&page, exchange) < 0)
        return -1;
    search.span = page.span;
    if (caller_permissions(exchange->task.caller, search.space) & MAY_READ)
        store_search(exchange->task.txn, &search, add_whole, &page);
    return page_close(&page);
}

static bool add_activity(const struct operation *op, void *context)
{
    struct page *page = context;
    struct summary summary;

    if (!store_get_summary(page->exchange->task.txn, op->resource_uid, &summary))
        return true;
    if (!page_add(page, str_of(op->id)))
        return false;
    write_summary(page->exchange, &summary, op);
    return true;
}

static int list_activity(struct exchange *exchange)
{
    if (require_space(exchange) < 0)
        return -1;
    return page_of_operations(exchange, exchange->segments[0], add_activity);
}

/* A walk along references in one direction, nearest first. Nodes go straight into the answer. */
struct walk {
    struct exchange *exchange;
    json_t *edges;
    bool inward, complete;
    const char *uids[1 + SIDE_NODES];
    size_t count, at, neighbours;
};

static bool add_neighbour(const struct summary *summary, void *context)
{
    struct walk *walk = context;
    const char *here = walk->uids[walk->at];
    bool is_new = str_index(str_of(summary->uid), walk->uids, walk->count) < 0;

    if (++walk->neighbours > NODE_NEIGHBOURS || (is_new && walk->count == COUNT(walk->uids))) {
        walk->complete = false;
        return true;
    }
    if (is_new) {
        walk->uids[walk->count++] = summary->uid;
        buf_putc(&walk->exchange->out, ',');
        write_summary(walk->exchange, summary, NULL);
    }
    json_array_append_new(walk->edges,
                          json_pack("{ss ss}", "from", walk->inward ? summary->uid : here, "to",
                                    walk->inward ? here : summary->uid));
    return true;
}

/* Returns whether it reached everything. */
static bool walk_references(struct exchange *exchange, bool inward, json_t *edges)
{
    struct walk walk = {exchange, edges, inward, true, {exchange->segments[0]}, .count = 1};

    for (; walk.at < walk.count; walk.at++) {
        walk.neighbours = 0;
        store_list_neighbours(exchange->task.txn, walk.uids[walk.at], inward, NODE_NEIGHBOURS + 1,
                              add_neighbour, &walk);
    }
    return walk.complete;
}

static int get_graph(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct buf *out = &exchange->out;
    json_auto_t *edges = json_array();
    struct resource_view view;
    struct summary subject;

    /* References stay within a Space, so one permission covers the graph. */
    if (resource_read(task, exchange->segments[0], &view) < 0)
        return -1;
    if (!store_get_summary(task->txn, exchange->segments[0], &subject))
        return check_store(STORE_UNAVAILABLE, &task->problem);
    buf_puts(out, "{\"nodes\":[");
    write_summary(exchange, &subject, NULL);

    bool complete = walk_references(exchange, true, edges);
    complete &= walk_references(exchange, false, edges);
    buf_printf(out, "],\"complete\":%s,\"edges\":", complete ? "true" : "false");
    json_write(out, edges);
    buf_putc(out, '}');
    return 0;
}

const struct route survey_routes[] = {
    {"GET", EXTENSION_ROOT "/spaces/*/overview", LONG_READ, .read = get_overview},
    {"GET", EXTENSION_ROOT "/spaces/*/resources", LONG_READ,
     .parameters = {"contains", "form", "state", "limit", "cursor"}, .read = search_resources},
    {"GET", EXTENSION_ROOT "/spaces/*/activity", LONG_READ,
     .parameters = {"status", "limit", "cursor"}, .read = list_activity},
    {"GET", EXTENSION_ROOT "/resources", LONG_READ,
     .parameters = {"space", "prefix", "limit", "cursor"}, .read = list_by_prefix},
    {"GET", EXTENSION_ROOT "/resources/*/graph", LONG_READ, .read = get_graph},
    {0},
};
