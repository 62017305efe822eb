/* What only the nodes' own memory can answer. */
#include "apps/nodes/folder.h"
#include "apps/nodes/nodes.h"

extern const struct question halt_duties_question;
extern const struct question logs_question;
extern const struct question retire_question;
extern const struct question traffic_question;

static const struct question *const questions[] = {
    &halt_duties_question,
    &logs_question,
    &retire_question,
    &traffic_question,
};

enum {
    MAX_ARGUMENTS_BYTES = 1 << 20,
    GATHER_MILLISECONDS = 5000
};

struct inquiry {
    struct peer peer;
    struct peer_request request;
    struct fiber *fiber;
    json_t *answer;
};

static void inquire(void *argument)
{
    struct inquiry *inquiry = argument;
    AUTO_BUF text = {0};
    struct error error;

    inquiry->request.answer = &text;
    if (peer_ask(&inquiry->peer, &inquiry->request, &error) == DEPOT_DONE)
        inquiry->answer = json_parse(buf_str(&text), JSON_ROUND_NUMBERS, &error);
    else
        peer_complain(&error);
}

/* A node that joins after the list is read, or gets its lease back, then reads the store anew. */
static json_t *ask_nodes(const struct question *question, json_t *arguments, int64_t patience)
{
    AUTO_FREE char *target = xasprintf("/ask/%s", question->name);
    json_t *answers = json_array();
    struct homes homes = {0};
    AUTO_POOL pool = {0};
    AUTO_BUF text = {0};
    size_t count = 0;

    if (own_home() && !homes_read(&homes, &pool))
        json_array_append_new(answers, json_null());
    json_write(&text, arguments);

    AUTO_FREE struct inquiry *inquiries = xcalloc(homes.count + 1, sizeof *inquiries);
    for (const struct home *home = homes.at; homes.count && home < homes.at + homes.count; home++) {
        if (!home->is_live || home->node == apps.engine->node)
            continue;
        inquiries[count] = (struct inquiry){
            peer_of(home), .request = {target, buf_str(&text), .patience = patience}};
        inquiries[count].fiber = fiber_fork(inquire, &inquiries[count]);
        count++;
    }
    json_array_append_new(answers, question->answer(arguments) ?: json_null());
    for (size_t i = 0; i < count; i++) {
        fiber_join(inquiries[i].fiber);
        json_array_append_new(answers, inquiries[i].answer ?: json_null());
    }
    json_decref(arguments);
    return answers;
}

bool nodes_confirm(const struct question *question, json_t *arguments)
{
    json_auto_t *answers = ask_nodes(question, arguments, PEER_PATIENCE_MILLISECONDS);

    for (size_t i = 0; i < json_array_size(answers); i++)
        if (!json_is_true(json_array_get(answers, i)))
            return false;
    return true;
}

static int compare(const void *a, const void *b, void *order)
{
    return (*(json_order **)order)(*(json_t *const *)a, *(json_t *const *)b);
}

static json_t *sorted(const json_t *items, json_order *order)
{
    size_t count = json_array_size(items);
    AUTO_FREE json_t **all = (json_t **)xcalloc(count + 1, sizeof(json_t *));
    json_t *result = json_array();

    for (size_t i = 0; i < count; i++)
        all[i] = json_array_get(items, i);
    qsort_r((void *)all, count, sizeof(json_t *), compare, (void *)&order);
    for (size_t i = 0; i < count; i++)
        json_array_append(result, all[i]);
    return result;
}

json_t *nodes_gather(const struct question *question, json_t *arguments, json_order *order)
{
    json_auto_t *answers = ask_nodes(question, arguments, GATHER_MILLISECONDS);
    json_auto_t *items = json_array();
    json_int_t silent = 0;

    for (size_t i = 0; i < json_array_size(answers); i++)
        silent += json_array_extend(items, json_array_get(answers, i)) < 0;
    return json_pack("{so so*}", "items", sorted(items, order), "silentNodes",
                     silent ? json_integer(silent) : NULL);
}

void serve_question(struct visit *visit, const char *rest)
{
    AUTO_BUF text = {0};
    struct error error;
    size_t i = 0;

    while (i < COUNT(questions) && !streq(questions[i]->name, rest))
        i++;
    incoming_collect(&visit->request, &text, MAX_ARGUMENTS_BYTES);

    json_auto_t *arguments = json_parse(buf_str(&text), JSON_ROUND_NUMBERS, &error);
    json_auto_t *answer =
        arguments && i < COUNT(questions) ? questions[i]->answer(arguments) : NULL;

    buf_truncate(&text, 0);
    json_write(&text, answer ?: json_null());
    visit_answer(visit, 200, "application/json", buf_str(&text));
}
