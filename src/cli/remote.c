#include "cli/remote.h"

#include "cli/catalog.h"
#include "cli/lookup.h"
#include "cli/v1.h"
#include "client/call.h"
#include "wire/methods.h"
#include "wire/v1.h"

#include <stdio.h>

enum {
    CALLS_AT_ONCE = 16,
    BYTES_AT_ONCE = 16 << 20
};

struct started {
    struct remote *remote;
    json_t *arguments;
    reply_handler *handle;
    void *context;
};

void reply_free(struct reply *reply)
{
    json_decref(reply->result);
    buf_free(&reply->bytes);
}

/* The Host knows which target it has, and refuses another's methods. */
static int open_in_v1(struct remote *out, struct session *session, const char *name)
{
    json_auto_t *item = v1_lookup(session, name);
    const char *uid = text_or_empty(item, "/resource/metadata/uid");

    if (!item)
        return -1;
    *out = (struct remote){session, name, .uid = session_keep(session, uid), .in_v1 = true};
    return 0;
}

int remote_open(struct remote *out, struct session *session, const char *name, const char *kind)
{
    if (session_connect(session) < 0)
        return -1;
    if (after_prefix(name, "v1:"))
        return open_in_v1(out, session, after_prefix(name, "v1:"));

    AUTO_RESOURCE resource = resource_lookup(session, name);
    if (!resource)
        return -1;

    const char *label = form_label(session, resource->form), *version = after_prefix(label, kind);
    if (!version || *version != '@')
        return error_set(&session->error, "%s is of the Form %s, and this command takes only %s",
                         name, label, kind);
    *out = (struct remote){session, name, .uid = session_keep(session, resource->uid)};
    return 0;
}

/* A method's refusal has the detail "NAME: message". */
static int fail_call(struct remote *remote, const json_t *arguments, const tako_error *error)
{
    struct session *session = remote->session;
    const char *key = json_string_value(json_object_get(arguments, "key"));
    int name_len = (int)strcspn(error->message, ": ");

    session->api = *error;
    snprintf(remote->failure, sizeof remote->failure, "%.*s",
             error->message[name_len] == ':' ? name_len : 0, error->message);
    /* JavaScript's name for a bad argument tells a shell's user nothing. */
    snprintf(session->api.message, sizeof session->api.message, "%s",
             after_prefix(error->message, "TypeError: ") ?: error->message);
    extension_failed(session);
    if (error->code == TAKO_EUNCERTAIN)
        hint(session, "look at the data to see whether it took effect");
    return key ? error_prefix(&session->error, "%.200s", key) : -1;
}

static int hand_over(const struct started *started, const json_t *answer)
{
    struct str bytes = member_str(answer, "bytes");
    AUTO_REPLY reply = {json_incref(json_object_get(answer, "result")), .has_bytes = bytes.ptr};

    buf_put(&reply.bytes, bytes);
    return started->handle(started->remote, started->arguments, &reply, started->context);
}

static void on_answer(json_t *answer, const tako_error *error, void *payload)
{
    AUTO_FREE struct started *started = payload;
    struct remote *remote = started->remote;

    if (!remote->failed && error)
        remote->failed = fail_call(remote, started->arguments, error) < 0;
    else if (!remote->failed && started->handle)
        remote->failed = hand_over(started, answer) < 0;
    json_decref(started->arguments);
}

static void write_body(struct buf *body, json_t *arguments, struct str payload)
{
    json_auto_t *line = json_pack("{sO}", "arguments", arguments);

    json_write(body, line);
    buf_putc(body, '\n');
    buf_put(body, payload);
}

static void await_calls(struct remote *remote)
{
    tako_client_run(remote->session->client);
    remote->calls = remote->bytes = 0;
}

int remote_start(struct remote *remote, const char *method, json_t *arguments, struct str payload,
                 reply_handler *handle, void *context)
{
    AUTO_FREE char *path = xasprintf("%s/resources/%s/calls/%s", remote->in_v1 ? V1_EXTENSION : "",
                                     remote->uid, method);
    AUTO_BUF body = {0};
    tako_call call = {TAKO_INIT, .method = "POST", .extension = true, .path = path};
    struct started *started = xmalloc(sizeof *started);
    tako_error error;

    *started = (struct started){remote, arguments, handle, context};
    write_body(&body, arguments, payload);

    struct call_terms terms = {
        .reads_only = method_only_reads(method), .bytes = buf_str(&body), .takes_bytes = true};

    if (call_start(remote->session->client, &call, &terms, on_answer, started, &error) < 0)
        on_answer(NULL, &error, started);
    remote->bytes += payload.len;
    if (++remote->calls >= CALLS_AT_ONCE || remote->bytes >= BYTES_AT_ONCE)
        await_calls(remote);
    return remote->failed ? -1 : 0;
}

int remote_settle(struct remote *remote)
{
    await_calls(remote);

    bool failed = remote->failed;
    remote->failed = false;
    return failed ? -1 : 0;
}

static int keep_reply(struct remote *remote, const json_t *arguments, const struct reply *reply,
                      void *context)
{
    struct reply *kept = context;

    (void)remote, (void)arguments;
    *kept = (struct reply){json_incref(reply->result), .has_bytes = reply->has_bytes};
    buf_put(&kept->bytes, buf_str(&reply->bytes));
    return 0;
}

int remote_call(struct remote *remote, const char *method, json_t *arguments, struct str payload,
                struct reply *reply)
{
    remote_start(remote, method, arguments, payload, reply ? keep_reply : NULL, reply);
    return remote_settle(remote);
}
