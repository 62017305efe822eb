#include "api/v2_changes.h"

#include "api/envelope.h"
#include "engine/documents.h"

#define GENERATION_HEADER "Takoform-Expected-Generation"

static const struct field create_fields[] = {
    {"form", FIELD_FORM_URL, false},
    {"space", FIELD_NAME, false},
    {"name", FIELD_NAME, false},
    {"offering", FIELD_OBJECT, true},
    {"spec", FIELD_OBJECT, false},
    {"privateInputs", FIELD_STRING_MAP, true},
    {0},
};
static const struct field update_fields[] = {
    {"spec", FIELD_OBJECT, false},
    {"privateInputs", FIELD_STRING_MAP, true},
    {0},
};
static const struct field selection_fields[] = {
    {"id", FIELD_NAME, false},
    {"revision", FIELD_TEXT, false},
    {0},
};
static const struct field preview_fields[ACTION_COUNT][5] = {
    [ACTION_CREATE] = {{"action", FIELD_TEXT, false}, {"input", FIELD_OBJECT, false}},
    [ACTION_UPDATE] = {{"action", FIELD_TEXT, false},
                       {"uid", FIELD_NAME, false},
                       {"expectedGeneration", FIELD_INTEGER, false},
                       {"input", FIELD_OBJECT, false}},
    [ACTION_DELETE] = {{"action", FIELD_TEXT, false},
                       {"uid", FIELD_NAME, false},
                       {"expectedGeneration", FIELD_INTEGER, false}},
};

/* Reads a Create or an Update, which is the body, or a preview's `input`. */
static int read_input(struct exchange *exchange, const json_t *input)
{
    struct change *change = &exchange->change;
    struct problem *problem = &exchange->task.problem;
    bool nested = input != exchange->body;

    if (change->action == ACTION_DELETE)
        return 0;
    if (envelope_check(input, nested ? "/input" : "",
                       change->action == ACTION_CREATE ? create_fields : update_fields,
                       problem) < 0)
        return -1;
    change->form_url = json_get_text(input, "form");
    change->space = json_get_text(input, "space");
    change->name = json_get_text(input, "name");
    change->offering = json_object_get(input, "offering");
    change->spec = json_object_get(input, "spec");
    change->private_inputs = json_object_get(input, "privateInputs");
    if (!change->offering)
        return 0;
    return envelope_check(change->offering, nested ? "/input/offering" : "/offering",
                          selection_fields, problem);
}

static int read_generation(struct exchange *exchange)
{
    struct problem *problem = &exchange->task.problem;
    struct str value;
    int count = http_header(exchange->request, GENERATION_HEADER, &value);

    if (count == 0)
        return refuse(problem, EXPECTED_GENERATION_REQUIRED,
                      "send " GENERATION_HEADER ", with the Resource's present generation");
    if (count > 1 || !str_to_uint(value, JSON_MAX_INTEGER, &exchange->change.expected_generation))
        return refuse(problem, INVALID_REQUEST,
                      "send one " GENERATION_HEADER ": a decimal integer up to 9007199254740991");
    return 0;
}

static int parse_change(struct exchange *exchange, enum action action)
{
    struct str key;

    exchange->change = (struct change){.action = action, .uid = exchange->segments[0]};
    if (http_header(exchange->request, "Idempotency-Key", &key) != 1 || !is_idempotency_key(key))
        return refuse(&exchange->task.problem, INVALID_REQUEST,
                      "send one Idempotency-Key of " KEY_RULE "; a UUID will do");
    if (read_input(exchange, exchange->body) < 0 ||
        (action != ACTION_CREATE && read_generation(exchange) < 0))
        return -1;
    change_prepare(&exchange->task, &exchange->change, API_NAME, key);
    return 0;
}

int v2_parse_create(struct exchange *exchange)
{
    return parse_change(exchange, ACTION_CREATE);
}

int v2_parse_update(struct exchange *exchange)
{
    return parse_change(exchange, ACTION_UPDATE);
}

int v2_parse_delete(struct exchange *exchange)
{
    return parse_change(exchange, ACTION_DELETE);
}

void v2_foresee(struct exchange *exchange)
{
    change_foresee(&exchange->task, &exchange->change);
}

int v2_submit(struct exchange *exchange)
{
    struct operation op;

    if (change_submit(&exchange->task, &exchange->change, &op) < 0)
        return -1;
    exchange->status = op_status_is_terminal(op.status) ? 200 : 202;
    exchange->operation_id = op.id;
    operation_write(&exchange->out, &op, false);
    return 0;
}

int v2_parse_preview(struct exchange *exchange)
{
    const json_t *body = exchange->body;
    int action = str_index(json_str(json_object_get(body, "action")), action_names, ACTION_COUNT);

    if (action < 0)
        return refuse(&exchange->task.problem, INVALID_REQUEST,
                      "/action must be \"create\", \"update\" or \"delete\"");
    if (envelope_check(body, "", preview_fields[action], &exchange->task.problem) < 0)
        return -1;
    exchange->change = (struct change){.action = action, .uid = json_get_text(body, "uid")};
    json_to_uint(json_object_get(body, "expectedGeneration"),
                 &exchange->change.expected_generation);
    return read_input(exchange, json_object_get(body, "input"));
}

/* Syntax, authorization and the Host's own troubles are errors; the rest is the preview's news. */
static bool is_finding(enum problem_code code)
{
    unsigned status = problem_status(code);

    return status == 409 || status == 422 || status == 429;
}

int v2_preview(struct exchange *exchange)
{
    struct problem *problem = &exchange->task.problem;
    struct buf *out = &exchange->out;

    if (change_preview(&exchange->task, &exchange->change) == 0) {
        buf_puts(out, "{\"valid\":true,\"errors\":[]}");
        return 0;
    }
    if (!is_finding(problem->code))
        return -1;
    buf_printf(out, "{\"valid\":false,\"errors\":[{\"code\":\"%s\",\"message\":",
               problem_name(problem->code));
    json_write_string(out, str_of(problem->detail.message));
    buf_puts(out, "}]}");
    problem->code = NO_PROBLEM;
    return 0;
}
