/*
 * One event in the Version's process for Actors; runtime/events/actor.js is the other side.
 *
 * Each event is a request there. workerd drops a request's timers, calls and streams when it has
 * answered, or when the Host hangs up. It has one thread, so its answer to a later request proves
 * that it has seen the Host hang up.
 */
#include "apps/actors/parts.h"
#include "apps/logs.h"
#include "base/uri.h"

#include <sodium.h>

enum {
    /* Beyond workers.cpuSeconds, within which the watchdog ends a process that is stuck. */
    RETIRE_MILLISECONDS = 5000
};

struct event_call {
    struct fiber *fiber;
    LIST_ENTRY(event_call) link;
};

static struct index events;

void make_secret(char out[SECRET_LENGTH + 1])
{
    unsigned char bytes[SECRET_LENGTH / 2];

    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(out, SECRET_LENGTH + 1, bytes, sizeof bytes);
}

void event_write_target(struct buf *out, const struct event *event, const char *kind,
                        json_t *arguments)
{
    AUTO_BUF text = {0};

    buf_printf(out, "/actor?%s,%s,%s,%s,", kind, event->actor->id, event->actor->class_name,
               event->secret);
    if (arguments)
        json_write(&text, arguments);
    uri_encode(out, buf_str(&text));
    json_decref(arguments);
}

/* Returns the status, or 0 unless the answer is whole. */
static unsigned ask(struct event *event, const char *kind, json_t *arguments, struct str payload,
                    int64_t patience)
{
    struct stream *stream = event->invocation.stream;
    AUTO_INCOMING response = {0};
    AUTO_BUF target = {0};
    struct outgoing request;

    event_write_target(&target, event, kind, arguments);
    stream->patience = patience;
    event_request(&request, stream, buf_str(&target), payload.len);
    if (outgoing_finish(&request, payload) < 0 ||
        incoming_read_response(&response, stream, "POST") < 0)
        return 0;
    incoming_drain(&response, patience);
    stream->patience = NEVER;
    return response.ended ? response.status : 0;
}

void event_retire(struct actor *actor, struct sandbox *sandbox)
{
    int64_t patience = apps_milliseconds("/workers/cpuSeconds") + RETIRE_MILLISECONDS;
    struct event event = {.actor = actor};
    bool was_shielded = fiber_shield(true);

    if (invocation_revisit(&event.invocation, sandbox, ENTRANCE_EVENT) == 0) {
        bool retired = ask(&event, "retire", NULL, STR(""), patience) == 204;

        if (!retired)
            sandbox_kill(sandbox, "an Actor's context could not be retired");
        invocation_end(&event.invocation, retired);
    }
    fiber_shield(was_shielded);
}

enum ending event_failure(const struct event *event)
{
    const struct stream *stream = event->invocation.stream;
    bool timed_out = !stream->io.hung_up && !stream->broken && stream->patience != NEVER &&
                     !fiber_is_cancelled();

    return timed_out || sandbox_met_limit(event->invocation.sandbox) ? ENDED_LATE : ENDED_BADLY;
}

static void stop_calls(struct event *event)
{
    bool was_shielded = fiber_shield(true);
    struct event_call *call;

    index_remove(&events, event);
    LIST_FOREACH(call, &event->calls, link)
        fiber_cancel(call->fiber);
    while (!LIST_EMPTY(&event->calls))
        waiters_wait(&event->calls_ended, NEVER);
    fiber_shield(was_shielded);
}

void event_end(struct event *event, bool finished, bool reusable)
{
    stop_calls(event);
    invocation_end(&event->invocation, finished && reusable);
    if (!finished)
        actor_retire(event->actor);
    version_release(event->version);
}

/* `limit` is the setting for its time. Unless this ends well, it ends the event too. */
static enum ending run(struct event *event, const char *kind, json_t *arguments, struct str payload,
                       const char *limit)
{
    unsigned status = ask(event, kind, arguments, payload, apps_milliseconds(limit));

    if (status == 204)
        return ENDED_WELL;

    enum ending ending = status ? ENDED_BADLY : event_failure(event);
    if (ending == ENDED_LATE && !sandbox_met_limit(event->invocation.sandbox))
        worker_log(event->version, "error", "%s.%s() ran out of time (actors.%s)",
                   event->actor->class_name, kind, strrchr(limit, '/') + 1);
    actor_metrics.failures++;
    event_end(event, status && !streq(kind, "start"), false);
    return ending;
}

static int enter(struct event *event)
{
    struct actor *actor = event->actor;
    struct error error;

    while (invocation_begin(&event->invocation, event->version, ROLE_ACTORS, ENTRANCE_EVENT,
                            &error) == 0) {
        if (!actor->process || actor->process == sandbox_number(event->invocation.sandbox))
            return 0;
        /* Retiring may take longer than workerd keeps a silent connection. */
        invocation_end(&event->invocation, false);
        actor_retire(actor);
    }
    return -1;
}

enum ending event_begin(struct event *event, struct actor *actor)
{
    *event = (struct event){event->secret, .actor = actor};

    enum lookup lookup = version_select(actor->worker, &event->version);
    if (lookup != FOUND)
        return lookup == NOT_THERE ? NOT_DEPLOYED : NOT_AVAILABLE;
    if (enter(event) < 0) {
        version_release(event->version);
        return NOT_AVAILABLE;
    }
    make_secret(event->secret);
    index_add(&events, event);
    actor_metrics.events++;
    if (actor->process)
        return ENDED_WELL;
    actor->process = sandbox_number(event->invocation.sandbox);
    actor_metrics.contexts++;

    enum ending ending = run(event, "start", NULL, STR(""), "/actors/startSeconds");
    return ending == ENDED_BADLY ? NOT_AVAILABLE : ending;
}

enum ending event_deliver(struct actor *actor, const char *kind, json_t *arguments,
                          struct str payload)
{
    struct event event;
    enum ending ending = event_begin(&event, actor);

    if (ending != ENDED_WELL) {
        json_decref(arguments);
        return ending;
    }
    ending = run(&event, kind, arguments, payload, "/actors/callbackSeconds");
    if (ending == ENDED_WELL)
        event_end(&event, true, true);
    return ending;
}

void event_serve(struct binding_call *call,
                 void (*run_method)(struct binding_call *, struct event *))
{
    struct event *event = index_find(&events, json_get_text(call->arguments, "token") ?: "");
    struct event_call entry = {.fiber = fiber_self()};

    if (!event || event->invocation.sandbox != call->sandbox) {
        call_fail(call, "context_expired", "the Actor's event has ended");
        return;
    }
    json_object_del(call->arguments, "token");
    LIST_INSERT_HEAD(&event->calls, &entry, link);
    run_method(call, event);
    LIST_REMOVE(&entry, link);
    if (LIST_EMPTY(&event->calls))
        waiters_wake_all(&event->calls_ended);
}
