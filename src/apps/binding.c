#include "apps/binding.h"

#include "apps/nodes/nodes.h"
#include "base/uri.h"

enum {
    SHORT_RESULT_BYTES = 512
};

extern const struct binding_kind actor_kind;
extern const struct binding_kind batch_kind;
extern const struct binding_kind bucket_kind;
extern const struct binding_kind kv_kind;
extern const struct binding_kind outbound_kind;
extern const struct binding_kind queue_kind;
extern const struct binding_kind service_kind;
extern const struct binding_kind sqlite_kind;
extern const struct binding_kind steps_kind;
extern const struct binding_kind turn_kind;
extern const struct binding_kind workflow_kind;

const struct binding_kind *const binding_kinds[] = {
    &actor_kind,   &bucket_kind, &kv_kind,       &queue_kind,
    &service_kind, &sqlite_kind, &workflow_kind, NULL,
};

const struct binding_kind *const host_kinds[] = {
    &batch_kind, &outbound_kind, &steps_kind, &turn_kind, NULL,
};

static void put_result(struct outgoing *response, struct str result)
{
    AUTO_BUF encoded = {0};

    uri_encode(&encoded, result);
    outgoing_header(response, STR("Tako-Result"), buf_str(&encoded));
}

void call_answer_text(struct binding_call *call, struct str result)
{
    if (!call->sandbox || result.len > SHORT_RESULT_BYTES) {
        visit_answer(call->visit, 200, "application/json", result);
        return;
    }

    struct outgoing *response = visit_respond(call->visit, 204);
    put_result(response, result);
    outgoing_end_head(response, NO_BODY);
    outgoing_finish(response, STR(""));
}

void call_answer(struct binding_call *call, json_t *result)
{
    AUTO_BUF text = {0};

    json_write(&text, result ? result : json_null());
    json_decref(result);
    call_answer_text(call, buf_str(&text));
}

struct outgoing *call_answer_bytes(struct binding_call *call, json_t *result, int64_t length)
{
    struct outgoing *response = visit_respond(call->visit, 203);
    AUTO_BUF text = {0};

    if (result) {
        json_write(&text, result);
        json_decref(result);
        put_result(response, buf_str(&text));
    }
    outgoing_end_head(response, length);
    return response;
}

static void write_error(struct buf *out, const char *name, const char *message)
{
    buf_printf(out, "{\"name\":\"%s\",\"message\":", name);
    json_write_string(out, str_of(message));
    buf_putc(out, '}');
}

void call_fail(struct binding_call *call, const char *name, const char *format, ...)
{
    AUTO_BUF text = {0};
    va_list args;

    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    write_error(&text, name, message);
    visit_answer(call->visit, 400, "application/json", buf_str(&text));
}

int call_check_store(struct binding_call *call, enum store_result result)
{
    if (result == STORE_OK)
        return 0;
    call_fail(call, "backend_unavailable", "the Host's store is full, failing or out of reach");
    return -1;
}

const struct method *method_find(const struct binding_kind *kind, struct str name)
{
    for (const struct method *method = kind->methods; method && method->name; method++)
        if (str_equal(name, str_of(method->name)))
            return method;
    return NULL;
}

static json_t *parse_arguments(const char *query)
{
    AUTO_BUF text = {0};
    struct error error;

    if (!*query)
        return json_object();
    if (!uri_decode(&text, str_of(query + 1)))
        return NULL;
    return json_parse(buf_str(&text), JSON_ROUND_NUMBERS, &error);
}

static const struct method *method_of(const struct binding_call *call,
                                      const struct binding_kind *kind)
{
    const char *name = after_prefix(call->visit->request.target.ptr, METHOD_ORIGIN "/");
    const struct method *method =
        name ? method_find(kind, (struct str){name, strcspn(name, "?")}) : NULL;

    return method && (method->audience & FOR_WORKERS || !call->version) ? method : NULL;
}

void binding_run(struct binding_call *call, const struct binding_kind *kind)
{
    const struct method *method = method_of(call, kind);

    if (kind->has_home && call_at_home(call, kind))
        return;
    if (method)
        call->arguments = parse_arguments(strchrnul(call->visit->request.target.ptr, '?'));
    if (method && json_is_object(call->arguments))
        method->run(call);
    else if (method)
        call_fail(call, "TypeError", "the arguments are not well-formed Unicode or JSON");
    else if (kind->forward)
        kind->forward(call);
    else
        call_fail(call, "TypeError", "this binding has no such method");
    json_decref(call->arguments);
    pool_free(&call->pool);
}

static struct binding binding_named(const struct version *version, const char *name)
{
    for (size_t i = 0; i < version->binding_count; i++)
        if (streq(version->bindings[i].name, name))
            return version->bindings[i];
    for (const struct binding_kind *const *kind = host_kinds; *name == '@' && *kind; kind++)
        if (streq((*kind)->name, name + 1))
            return (struct binding){.kind = *kind};
    return (struct binding){0};
}

void binding_serve(struct visit *visit, struct version *version, struct sandbox *sandbox)
{
    struct str name = incoming_header(&visit->request, "Tako-Binding");
    struct binding binding = binding_named(version, name.ptr ? name.ptr : "");
    struct binding_call call = {visit, binding.uid, version, .sandbox = sandbox};

    if (!binding.kind)
        call_fail(&call, "TypeError", "this Version has no such binding");
    else if (!node_has_lease())
        call_refuse(&call, binding.kind, NO_LEASE);
    else
        binding_run(&call, binding.kind);
}

static void send_refusal(struct binding_call *call, unsigned status, struct str body)
{
    struct outgoing *response = visit_respond(call->visit, status);

    outgoing_header(response, STR("Tako-Error"), STR("backend_unavailable"));
    outgoing_end_head(response, (int64_t)body.len);
    outgoing_finish(response, body);
}

void call_refuse_delivery(struct binding_call *call)
{
    send_refusal(call, 503, STR(""));
}

void call_refuse(struct binding_call *call, const struct binding_kind *kind, const char *why)
{
    const struct method *method = method_of(call, kind);
    AUTO_BUF text = {0};

    if (method && kind->public_method && streq(method->name, kind->public_method)) {
        visit_refuse(call->visit, 503, NULL);
        return;
    }
    write_error(&text, "backend_unavailable", why);
    send_refusal(call, kind->forward && !method ? 503 : 400, buf_str(&text));
}
