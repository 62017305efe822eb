/* The method gets a real request, over a pair of sockets, so it has one way to read and answer. */
#include "apps/binding.h"
#include "base/uri.h"

enum {
    MAX_RESULT_BYTES = 8 << 20 /* for call_from_thread() */
};

struct dialogue {
    struct local_call *call;
    struct stream *stream;
};

static void serve(struct visit *visit)
{
    const struct local_call *call = visit->context;

    binding_run(&(struct binding_call){visit, .uid = call->uid}, call->kind);
}

void method_write_target(struct buf *out, const char *method, const json_t *arguments)
{
    AUTO_BUF text = {0};

    buf_puts(out, METHOD_ORIGIN "/");
    uri_encode(out, str_of(method));
    if (!arguments)
        return;
    json_write(&text, arguments);
    buf_putc(out, '?');
    uri_encode(out, buf_str(&text));
}

static void send_request(void *argument)
{
    const struct dialogue *dialogue = argument;
    const struct local_call *call = dialogue->call;
    AUTO_BUF target = {0};
    struct outgoing request;

    method_write_target(&target, call->method, call->arguments);
    outgoing_request(&request, dialogue->stream, "POST", buf_str(&target));
    outgoing_end_head(&request, (int64_t)call->payload.len);
    outgoing_finish(&request, call->payload);
}

static void fail(struct local_call *call, const char *name, const char *message)
{
    call->failed = true;
    call->has_bytes = false;
    buf_free(&call->bytes);
    call->result = json_pack("{ss ss}", "name", name, "message", message);
}

static json_t *parse_result(const struct incoming *response, struct str body)
{
    struct str header = incoming_header(response, "Tako-Result");
    AUTO_BUF decoded = {0};
    struct error error;

    if (response->status == 203 && !(header.ptr && uri_decode(&decoded, header)))
        return NULL;
    return json_parse(response->status == 203 ? buf_str(&decoded) : body,
                      JSON_ROUND_NUMBERS | JSON_DEEP, &error);
}

static void read_answer(struct local_call *call, struct stream *stream)
{
    AUTO_INCOMING response = {0};
    int result = incoming_read_response(&response, stream, "POST");

    if (result == 0)
        result = incoming_collect(&response, &call->bytes, call->max_bytes);
    if (result > 0 || response.status == 431) {
        fail(call, "too_large", "the arguments or the answer are too large for one call");
    } else if (result < 0 || response.status > 400) {
        fail(call, "backend_unavailable", "the call was cut short");
    } else {
        call->result = parse_result(&response, buf_str(&call->bytes));
        call->failed = response.status == 400;
        call->has_bytes = response.status == 203;
        if (!call->has_bytes)
            buf_free(&call->bytes);
    }
}

void call_locally(struct local_call *call)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
        fail(call, "backend_unavailable", "the Host has too many open files");
        return;
    }
    struct service *service = service_start(
        -1, &(struct service_options){.handle = serve, .context = call, .patience = NEVER});
    struct dialogue dialogue = {call, stream_new(ends[0])};
    struct fiber *sender = fiber_fork(send_request, &dialogue);

    service_adopt(service, ends[1]);
    read_answer(call, dialogue.stream);
    fiber_cancel(sender);
    fiber_join(sender);
    stream_free(dialogue.stream);
    service_stop(service, 0);
}

static void call_on_loop(void *call)
{
    call_locally(call);
}

json_t *call_from_thread(const struct binding_kind *kind, const char *uid, const char *method,
                         json_t *payload, struct error *error)
{
    AUTO_BUF text = {0};

    if (payload)
        json_write(&text, payload);
    json_decref(payload);

    struct local_call call = {
        .kind = kind,
        .uid = uid,
        .method = method,
        .payload = buf_str(&text),
        .max_bytes = MAX_RESULT_BYTES,
    };

    loop_call(call_on_loop, &call);
    buf_free(&call.bytes);
    if (!call.failed)
        return call.result;
    error_set(error, "%s", json_get_text(call.result, "message"));
    json_decref(call.result);
    return NULL;
}
