/*
 * An alarm is a duty that is named by its Actor's ID. It stays the next alarm, which set() and
 * clear() reach, until it has the Actor's turn. One commit then makes it a begun alarm, which is
 * repeated until a delivery succeeds. Only the holder of the turn changes either.
 */
#include "apps/actors/parts.h"
#include "apps/handlers.h"
#include "store/timers.h"

enum {
    FIRST_RETRY_MILLISECONDS = 1000,
    AT_ONCE = 512,
    AT_ONCE_PER_NAMESPACE = 128,
    MAX_ANSWER_BYTES = 4096
};

struct alarm {
    const struct actor *actor;
    const struct duty_kind *kind;
    int64_t time; /* a millisecond late, since a duty has no time 0 */
    bool is_due;
    bool is_behind; /* an earlier delivery has yet to succeed */
};

static int64_t time_of(struct txn *txn, const struct actor *actor, const struct duty_kind *kind)
{
    struct timer_row row = {kind->name, actor->namespace, .name = str_of(actor->id)};

    return store_get_timer(txn, &row) ? row.next ?: row.owed : 0;
}

static void read_time(struct txn *txn, void *context)
{
    struct alarm *alarm = context;

    alarm->time = time_of(txn, alarm->actor, alarm->kind);
}

static void replace(struct txn *txn, void *context)
{
    const struct alarm *alarm = context;
    const struct actor *actor = alarm->actor;

    duty_drop(txn, alarm->kind, actor->namespace, str_of(actor->id));
    duty_set(txn, alarm->kind, actor->namespace, str_of(actor->id), alarm->time);
}

void alarm_set(struct binding_call *call, struct event *event)
{
    const json_t *at = json_object_get(call->arguments, "at");
    struct alarm alarm = {event->actor, .kind = &next_alarm_duty};

    if (at && !json_to_uint(at, &alarm.time)) {
        call_fail(call, "TypeError", "atMillis must be a whole number from 0 to 2^53 - 1");
        return;
    }
    alarm.time += at != NULL;
    if (call_check_store(call, await_write(&call->pool, replace, &alarm)) == 0)
        call_answer(call, NULL);
}

void alarm_get(struct binding_call *call, struct event *event)
{
    struct alarm alarm = {event->actor, .kind = &next_alarm_duty};

    if (call_check_store(call, await_read(&call->pool, read_time, &alarm)) == 0)
        call_answer(call, alarm.time ? json_integer(alarm.time - 1) : NULL);
}

static void begin(struct txn *txn, void *context)
{
    struct alarm *alarm = context;
    const struct actor *actor = alarm->actor;
    int64_t now = clock_now();

    read_time(txn, alarm);
    alarm->is_due = alarm->time && alarm->time <= now;
    if (!alarm->is_due || alarm->kind == &begun_alarm_duty)
        return;
    duty_drop(txn, &next_alarm_duty, actor->namespace, str_of(actor->id));
    alarm->is_behind = time_of(txn, actor, &begun_alarm_duty) != 0;
    if (!alarm->is_behind)
        duty_set(txn, &begun_alarm_duty, actor->namespace, str_of(actor->id),
                 now + FIRST_RETRY_MILLISECONDS);
}

/* False if the Actor's code could not be tried. */
static bool deliver(struct binding_call *call, struct actor *actor, const struct duty_kind *kind)
{
    CLEANUP(version_release_pointer) struct version *version = NULL;
    struct alarm alarm = {actor, .kind = kind};

    if (version_select(actor->worker, &version) != FOUND ||
        await_write(&call->pool, begin, &alarm) != STORE_OK)
        return false;
    if (alarm.is_due && event_deliver(actor, "alarm", NULL, STR("")) == ENDED_WELL &&
        !alarm.is_behind)
        await_write(&call->pool, replace, &(struct alarm){actor, .kind = &begun_alarm_duty});
    return true;
}

void actor_ring(struct binding_call *call)
{
    CLEANUP(actor_release_pointer) struct actor *actor = actor_of_call(call);
    bool has_begun = json_is_true(json_object_get(call->arguments, "begun"));
    bool tried = false;

    if (actor && actor_take_turn(actor)) {
        tried = deliver(call, actor, has_begun ? &begun_alarm_duty : &next_alarm_duty);
        actor_end_turn(actor);
    }
    call_answer(call, json_boolean(tried));
}

/* On any node. Whatever the home node does not take away is tried again. */
static void ring(struct duty *duty)
{
    json_auto_t *arguments =
        json_pack("{ss sb}", "id", duty->name.ptr, "begun", duty->kind == &begun_alarm_duty);
    struct local_call call = {&actor_kind, duty->owner, "ring", arguments,
                              .max_bytes = MAX_ANSWER_BYTES};

    call_locally(&call);
    if (!json_is_true(call.result) && !fiber_is_cancelled())
        duty->retry_at = handler_next_try(duty->attempts);
    json_decref(call.result);
    buf_free(&call.bytes);
}

const struct duty_kind next_alarm_duty = {"alarm", AT_ONCE, AT_ONCE_PER_NAMESPACE, .run = ring};
const struct duty_kind begun_alarm_duty = {"begun alarm", AT_ONCE, AT_ONCE_PER_NAMESPACE,
                                           .run = ring};
