/* The method gets a real request, over a pair of sockets, so it has one way to read and answer. */
#include "apps/binding.h"
#include "base/uri.h"

struct dialogue {
    struct local_call *call;
    struct stream *stream;
};

static void serve(struct visit *visit)
{
    const struct local_call *call = visit->context;

    binding_run(&(struct binding_call){visit, .uid = call->uid}, call->kind);
}

static void send_request(void *argument)
{
    const struct dialogue *dialogue = argument;
    const struct local_call *call = dialogue->call;
    AUTO_BUF arguments = {0};
    AUTO_BUF target = {0};
    struct outgoing request;

    buf_puts(&target, METHOD_ORIGIN "/");
    uri_encode(&target, str_of(call->method));
    if (call->arguments) {
        json_write(&arguments, call->arguments);
        buf_putc(&target, '?');
        uri_encode(&target, buf_str(&arguments));
    }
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
