#include "apps/handlers.h"

#include "apps/logs.h"
#include "apps/records.h"

#include <sys/param.h>

enum {
    FIRST_PAUSE_MILLISECONDS = 500,
    MAX_DOUBLINGS = 6,
    MAX_ANSWER_BYTES = 1024
};

static int send_request(const struct handler_call *call, struct stream *stream)
{
    AUTO_FREE char *target = xasprintf("/%s", call->name);
    struct outgoing request;

    event_request(&request, stream, str_of(target), call->head.len + call->bytes.len);
    if (call->bytes.len == 0)
        return outgoing_finish(&request, call->head);
    return outgoing_write(&request, call->head) < 0 ? -1 : outgoing_finish(&request, call->bytes);
}

static enum handler_end exchange(const struct handler_call *call, struct stream *stream,
                                 bool *reusable)
{
    int64_t seconds = apps_number("/workers/handlerSeconds"), began = clock_steady();
    AUTO_INCOMING response = {0};
    AUTO_BUF ignored = {0};

    stream->patience = seconds * 1000;
    /* The runtime reads the whole request before it calls the handler. */
    if (send_request(call, stream) < 0)
        return HANDLER_UNSTARTED;
    if (incoming_read_response(&response, stream, "POST") == 0) {
        *reusable =
            incoming_collect(&response, &ignored, MAX_ANSWER_BYTES) == 0 && response.persistent;
        return response.status == 204 ? HANDLER_RETURNED : HANDLER_FAILED;
    }
    if (fiber_is_cancelled())
        return HANDLER_INTERRUPTED;
    if (clock_steady() - began < seconds * 1000)
        return HANDLER_LOST;
    worker_log(call->version, "error",
               "the %s handler did not end in %d s, and was given up (workers.handlerSeconds)",
               call->name, (int)seconds);
    return HANDLER_FAILED;
}

enum handler_end handler_call(struct handler_call *call)
{
    enum lookup lookup = version_select(call->worker, &call->version);
    struct invocation invocation;
    struct error error;
    bool reusable = false;

    if (lookup == NOT_THERE || (lookup == FOUND && !declares(call->version->spec, call->name)))
        return HANDLER_ABSENT;
    if (lookup != FOUND || fiber_is_cancelled() ||
        invocation_begin(&invocation, call->version, ROLE_HANDLERS, ENTRANCE_EVENT, &error) < 0)
        return HANDLER_UNSTARTED;
    call->sandbox = invocation.sandbox;

    enum handler_end end = exchange(call, invocation.stream, &reusable);
    call->sandbox = NULL;
    invocation_end(&invocation, reusable);
    return end;
}

int64_t handler_next_try(int64_t attempts)
{
    return clock_now() + (FIRST_PAUSE_MILLISECONDS << MIN(attempts - 1, MAX_DOUBLINGS));
}
