/* Requests to a process, over connections that are used again. */
#include "apps/nodes/nodes.h"
#include "apps/sandbox/parts.h"

static struct stream *take_spare(struct spares *spares, int64_t now)
{
    while (spares->count > 0) {
        struct spare spare = spares->items[--spares->count];

        if (now - spare.since < SPARE_MILLISECONDS && !spare.stream->io.hung_up)
            return spare.stream;
        stream_free(spare.stream);
    }
    return NULL;
}

static void keep_spare(struct spares *spares, struct spare spare)
{
    if (spares->count == spares->size) {
        spares->size = spares->size * 2 + 8;
        spares->items = xrealloc(spares->items, spares->size, sizeof spare);
    }
    spare.stream->patience = NEVER;
    spares->items[spares->count++] = spare;
}

bool spares_trim(struct sandbox *sandbox, int64_t before)
{
    bool any = false;

    for (int i = 0; i < ENTRANCE_COUNT; i++) {
        struct spares *spares = &sandbox->spares[i];
        size_t kept = 0;

        for (size_t at = 0; at < spares->count; at++)
            if (spares->items[at].since < before)
                stream_free(spares->items[at].stream);
            else
                spares->items[kept++] = spares->items[at];
        spares->count = kept;
        any |= kept > 0;
    }
    return any;
}

static int open_stream(struct invocation *invocation, struct fault *fault)
{
    struct sandbox *sandbox = invocation->sandbox;

    while (sandbox->state == STARTING && waiters_wait(&sandbox->changed, NEVER))
        ;
    if (sandbox->state != RUNNING) {
        if (!sandbox->fault.code)
            return fault_set(fault, SANDBOX_UNAVAILABLE, "the Version's process is not running");
        *fault = sandbox->fault;
        return -1;
    }
    invocation->stream = take_spare(&sandbox->spares[invocation->entrance], sandbox->used_at)
                             ?: socket_connect(sandbox->child.number, invocation->entrance);
    if (!invocation->stream)
        return fault_set(fault, SANDBOX_UNAVAILABLE, "cannot reach the Version's process: %m");
    return 0;
}

int invocation_enter(struct invocation *out, struct sandbox *sandbox, enum entrance entrance,
                     struct fault *fault)
{
    *out = (struct invocation){.sandbox = sandbox, .entrance = entrance, .fiber = fiber_self()};
    LIST_INSERT_HEAD(&sandbox->invocations, out, link);
    sandbox->invocation_count++;
    sandbox_note_use(sandbox);
    if (open_stream(out, fault) == 0)
        return 0;
    invocation_end(out, false);
    return -1;
}

static struct sandbox *sandbox_for(struct version *version, enum role role)
{
    struct sandbox **shared = &sandboxes_of(version)->shared[role];

    if (*shared) {
        (*shared)->references++;
        return *shared;
    }

    struct sandbox *sandbox = sandbox_new(version, role, false);
    if (role != ROLE_WORKFLOW && sandbox->state == STARTING)
        *shared = sandbox;
    return sandbox;
}

int invocation_begin(struct invocation *out, struct version *version, enum role role,
                     enum entrance entrance, struct error *error)
{
    struct fault fault;

    if (!node_has_lease())
        return error_set(error, NO_LEASE);
    if (invocation_enter(out, sandbox_for(version, role), entrance, &fault) == 0)
        return 0;
    *error = fault.error;
    return -1;
}

int invocation_revisit(struct invocation *out, struct sandbox *sandbox, enum entrance entrance)
{
    struct fault fault;

    sandbox->references += 2;

    int result = invocation_enter(out, sandbox, entrance, &fault);
    if (result < 0)
        sandbox_kill(sandbox, NULL);
    sandbox_release(sandbox);
    return result;
}

void invocation_end(struct invocation *invocation, bool reusable)
{
    struct sandbox *sandbox = invocation->sandbox;
    struct stream *stream = invocation->stream;

    sandbox_note_use(sandbox);
    sandbox->watchdog.served |= reusable;
    if (reusable && sandbox->state == RUNNING && !stream->broken && stream_peek(stream).len == 0)
        keep_spare(&sandbox->spares[invocation->entrance],
                   (struct spare){stream, sandbox->used_at});
    else
        stream_free(stream);
    if (sandbox->role == ROLE_WORKFLOW || sandbox->is_trial)
        sandbox_kill(sandbox, NULL);
    LIST_REMOVE(invocation, link);
    sandbox->invocation_count--;
    sandbox_release(sandbox);
}

void event_request(struct outgoing *out, struct stream *stream, struct str target, size_t length)
{
    outgoing_request(out, stream, "POST", target);
    outgoing_header(out, STR("Host"), STR("tako.invalid"));
    outgoing_end_head(out, (int64_t)length);
}
