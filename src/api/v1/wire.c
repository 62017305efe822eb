/* What every v1 request and error goes through. */
#include "api/v1/lane.h"
#include "base/id.h"

/* Any other problem has the same name and status in both lanes. */
static const struct {
    const char *name;
    unsigned status;
} renamed[DEADLINE_EXCEEDED + 1] = {
    [INVALID_REQUEST] = {"invalid_argument", 400},
    [INVALID_SPEC] = {"invalid_argument", 400},
    [IDEMPOTENCY_CONFLICT] = {"invalid_argument", 400},
    [METHOD_NOT_ALLOWED] = {"invalid_argument", 400},
    [REQUEST_TOO_LARGE] = {"invalid_argument", 400},
    [UNSUPPORTED_MEDIA_TYPE] = {"invalid_argument", 400},
    [FORBIDDEN] = {"permission_denied", 403},
    [NOT_FOUND] = {"resource_not_found", 404},
    [GONE] = {"resource_not_found", 404},
    [UNSUPPORTED_FORM] = {"form_unknown", 404},
    [DEPENDENCY_CONFLICT] = {"dependency_in_use", 409},
    [NAME_CONFLICT] = {"generation_conflict", 412},
    [GENERATION_CONFLICT] = {"generation_conflict", 412},
    [CAPABILITY_REQUIRED] = {"unsupported_capability", 422},
    [TEMPORARILY_UNAVAILABLE] = {"backend_unavailable", 503},
};

#define RETRYABLE "resource_busy backend_unavailable rate_limited deadline_exceeded"
/* Those that a target may end an Operation with. The others would tell a client an untruth. */
#define TARGET_CODES                                                                               \
    RETRYABLE " invalid_argument permission_denied policy_denied form_unavailable import_conflict" \
              " operation_cancelled dependency_in_use artifact_missing artifact_invalid"           \
              " unsupported_capability migration_required"

bool v1_owns(struct str path)
{
    return str_starts_with(path, STR(V1_ROOT "/")) || str_equal(path, STR(V1_DISCOVERY_PATH));
}

bool v1_is_text(struct str text)
{
    return !memchr(text.ptr, '\0', text.len) && is_utf8(text);
}

int v1_enter(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct error error;

    if (!store_v1_is_on(task->txn))
        return refuse(&task->problem, UNSUPPORTED_FORM,
                      "Host API v1 is off until an admin runs `tako package install`");
    if (!exchange->body)
        return 0;

    /* v2 lets a byte order mark and a negative zero pass. */
    json_auto_t *strict = document_parse(buf_str(&exchange->request->body), &error);
    return strict ? 0
                  : refuse(&task->problem, INVALID_REQUEST, "the body is not I-JSON: %s",
                           error.message);
}

unsigned v1_write_problem(struct exchange *exchange)
{
    const struct problem *problem = &exchange->task.problem;
    const char *name = renamed[problem->code].name ?: problem_name(problem->code);
    struct buf *out = &exchange->out;

    buf_truncate(out, 0);
    buf_printf(
        out, "{\"error\":{\"code\":\"%s\",\"requestId\":\"%s\",\"retryable\":%s,\"message\":", name,
        id_new(&exchange->task.pool, 'q'), word_among(str_of(name), RETRYABLE) ? "true" : "false");
    json_write_string(out, str_of(problem->detail.message));
    buf_puts(out, "}}");
    return renamed[problem->code].status ?: problem_status(problem->code);
}

const char *v1_code_of(const struct operation *op)
{
    struct str reason = str_of(op->reason);

    if (word_among(reason, TARGET_CODES))
        return op->reason;
    if (word_among(reason, "sql_error numeric_out_of_range migration_history_conflict"))
        return "invalid_argument";
    return word_among(reason, "driver_unavailable busy") ? "backend_unavailable" : "internal_error";
}

int v1_check_shape(struct task *task, const char *shape, const json_t *value,
                   enum problem_code code)
{
    struct error error;

    return shape_check(shape, value, &error) < 0 ? refuse(&task->problem, code, "%s", error.message)
                                                 : 0;
}

int v1_check_request(struct exchange *exchange, json_t *parts)
{
    json_auto_t *owned = parts;
    struct error error;

    for (size_t i = 0; i < MAX_PARAMETERS; i++)
        if (exchange->parameters[i])
            json_object_set_new(owned, exchange->route->parameters[i],
                                json_string(exchange->parameters[i]));
    if (shape_check("v1Address", owned, &error) == 0)
        return 0;
    return refuse(&exchange->task.problem, INVALID_REQUEST, "in the path or the query, %s",
                  error.message + 1);
}
