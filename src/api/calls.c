/* A Resource's data, through the same methods that a Worker calls on its binding. */
#include "api/envelope.h"
#include "api/exchange.h"
#include "apps/binding.h"
#include "apps/sql/sqlite.h"
#include "engine/forms.h"
#include "wire/methods.h"

enum {
    MAX_BYTES = 26 << 20, /* each way; above the largest KV value */
    MAX_BODY_BYTES = MAX_BYTES / 3 * 4 + (1 << 20),
};

struct api_call {
    struct local_call local;
    struct buf *out;
};

/* A body of JSON alone gives way to the bytes that it held, so that memory has them once. */
static int take_payload(struct exchange *exchange)
{
    static const struct field fields[] = {{"arguments", FIELD_OBJECT, false}, {0}};
    json_auto_t *bytes = json_incref(json_object_get(exchange->body, "bytes"));
    struct buf *payload = &exchange->request->body;

    if (exchange->bytes.ptr)
        return envelope_check(exchange->body, "", fields, &exchange->task.problem);
    buf_free(payload);
    json_object_del(exchange->body, "bytes");
    if (bytes && (!json_is_string(bytes) || !buf_decode_base64(payload, json_str(bytes))))
        return refuse(&exchange->task.problem, INVALID_REQUEST,
                      "/bytes must be a string in base64, with its padding");
    return envelope_check(exchange->body, "", fields, &exchange->task.problem);
}

static const struct binding_kind *kind_of_form(const char *url)
{
    const struct binding_kind *const *kind = binding_kinds;

    if (url && streq(url, V1_DATABASE))
        return &sqlite_kind;
    while (*kind && !(url && streq((*kind)->form, url)))
        kind++;
    return *kind;
}

static int authorize(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct api_call call = {
        .local = {.uid = exchange->segments[0], .method = exchange->segments[1]}};
    struct resource resource;
    bool found = store_get_resource(task->txn, call.local.uid, &resource);

    if (task_require_on_resource(task, found ? resource.space : NULL, MAY_USE) < 0)
        return -1;
    if (!resource.name)
        return refuse(&task->problem, GONE, "this Resource was deleted");
    call.local.kind = kind_of_form(form_url_of(task->engine, task->txn, resource.form));

    const struct method *method =
        call.local.kind ? method_find(call.local.kind, str_of(call.local.method)) : NULL;
    if (!method || !(method->audience & FOR_API))
        return refuse(&task->problem, NOT_FOUND, "this Resource has no method %s",
                      call.local.method);
    unsigned permission = method_only_reads(method->name) ? MAY_READ : MAY_WRITE;
    if (task_require(task, resource.space, permission) < 0)
        return -1;
    if (resource.phase == PHASE_DELETING)
        return refuse(&task->problem, RESOURCE_BUSY, "this Resource is being deleted");
    exchange->state = pool_copy(&task->pool, &call, sizeof call);
    return 0;
}

static void write_answer(void *context)
{
    const struct api_call *call = context;

    buf_putc(call->out, '{');
    if (call->local.result) {
        buf_puts(call->out, "\"result\":");
        json_write(call->out, call->local.result);
    }
    if (call->local.has_bytes) {
        buf_puts(call->out, call->local.result ? ",\"bytes\":\"" : "\"bytes\":\"");
        buf_put_base64(call->out, buf_str(&call->local.bytes));
        buf_putc(call->out, '"');
    }
    buf_putc(call->out, '}');
}

/* The result's line goes in front of the bytes, where they are. */
static void write_plainly(void *context)
{
    struct api_call *call = context;
    struct buf *bytes = &call->local.bytes;
    json_auto_t *head = json_pack("{sO*}", "result", call->local.result);
    AUTO_BUF line = {0};

    json_write(&line, head);
    buf_putc(&line, '\n');
    buf_reserve(bytes, line.len);
    memmove(bytes->ptr + line.len, bytes->ptr, bytes->len);
    memcpy(bytes->ptr, line.ptr, line.len);
    buf_grew(bytes, line.len);
    *call->out = *bytes;
    *bytes = (struct buf){0};
}

static int refuse_as(struct problem *problem, const json_t *error)
{
    const char *name = json_get_text(error, "name");
    const char *message = json_string_value(json_object_get(error, "message"));

    return refuse(problem,
                  streq(name, "backend_unavailable") ? TEMPORARILY_UNAVAILABLE : INVALID_REQUEST,
                  "%s: %s", name, message);
}

static int run_method(struct exchange *exchange)
{
    struct api_call *call = exchange->state;
    struct local_call *local = &call->local;

    call->out = &exchange->out;
    local->arguments = json_object_get(exchange->body, "arguments");
    local->payload = exchange->bytes.ptr ? exchange->bytes : buf_str(&exchange->request->body);
    local->max_bytes = MAX_BYTES;
    call_locally(local);
    if (exchange->bytes.ptr && local->has_bytes)
        exchange->content_type = BYTES_TYPE;
    if (local->failed)
        refuse_as(&exchange->task.problem, local->result);
    else
        offload(exchange->content_type ? write_plainly : write_answer, call);
    json_decref(local->result);
    buf_free(&local->bytes);
    return local->failed ? -1 : 0;
}

const struct route call_routes[] = {
    {"POST", EXTENSION_ROOT "/resources/*/calls/*", BODY | RAW_BODY, .prepare = take_payload,
     .read = authorize, .finish = run_method, .max_body = MAX_BODY_BYTES},
    {"POST", EXTENSION_ROOT V1_EXTENSION "/resources/*/calls/*", BODY | RAW_BODY | IN_V1,
     .prepare = take_payload, .read = authorize, .finish = run_method, .max_body = MAX_BODY_BYTES},
    {0},
};
