/* The Actors that are in memory: whose turn it is, and when a context is evicted. */
#include "apps/actors/parts.h"
#include "apps/records.h"
#include "engine/documents.h"

#include <stdio.h>

enum {
    TAG_LENGTH = 8, /* an ID ends as its namespace's UID does */
    MAX_IDLE = 8192
};

struct actor_metrics actor_metrics;

static struct index actors;
static TAILQ_HEAD(, actor) idle = TAILQ_HEAD_INITIALIZER(idle);
static size_t idle_count;
static struct waiters for_removal;
static bool stopped;

/* runtime/bindings/actor.js makes them. */
static bool is_id_of(const char *id, const char *namespace)
{
    return id && strlen(id) == ACTOR_ID_LENGTH &&
           strspn(id, "0123456789abcdefghijklmnopqrstuvwxyz") == ACTOR_ID_LENGTH &&
           streq(id + ACTOR_ID_LENGTH - TAG_LENGTH, namespace + ID_LENGTH - TAG_LENGTH);
}

static void stop_idling(struct actor *actor)
{
    if (!actor->is_idle)
        return;
    actor->is_idle = false;
    timer_set(&actor->idle_timer, NEVER);
    TAILQ_REMOVE(&idle, actor, idle_link);
    idle_count--;
}

static void retire_and_leave(void *argument)
{
    struct actor *actor = argument;

    actor_retire(actor);
    actor_end_turn(actor);
    actor_release(actor);
}

static void evict(struct actor *actor)
{
    stop_idling(actor);
    actor->users++;
    actor->taken = true;
    fiber_start(retire_and_leave, actor);
}

static void end_idle_time(struct timer *timer)
{
    evict(CONTAINER(timer, struct actor, idle_timer));
}

static void start_idling(struct actor *actor)
{
    actor->is_idle = true;
    timer_set(&actor->idle_timer,
              clock_steady() + (actor->halted ? 0 : apps_milliseconds("/actors/idleSeconds")));
    TAILQ_INSERT_TAIL(&idle, actor, idle_link);
    if (++idle_count > MAX_IDLE)
        evict(TAILQ_FIRST(&idle));
}

struct actor *actor_of_call(const struct binding_call *call)
{
    const char *id = json_get_text(call->arguments, "id");

    if (stopped || !is_id_of(id, call->uid))
        return NULL;

    struct actor *actor = index_find(&actors, id);
    if (!actor) {
        actor = xmalloc(sizeof *actor);
        *actor = (struct actor){xstrdup(id), .idle_timer.fire = end_idle_time};
        snprintf(actor->namespace, sizeof actor->namespace, "%s", call->uid);
        index_add(&actors, actor);
    }
    if (!streq(actor->namespace, call->uid))
        return NULL;
    actor->users++;
    return actor;
}

void actor_release(struct actor *actor)
{
    if (!actor || --actor->users > 0 || actor->process)
        return;
    index_remove(&actors, actor);
    free((char *)actor->id);
    free(actor->store);
    free(actor);
    waiters_wake_all(&for_removal);
}

static void read_class(struct txn *txn, void *context)
{
    struct actor *actor = context;
    struct resource resource;

    if (!resource_load(txn, actor->namespace, &resource) || !resource.name ||
        resource.phase == PHASE_DELETING)
        return;

    json_auto_t *spec = json_from_store(txn, resource.spec);
    if (!spec)
        return;
    snprintf(actor->worker, sizeof actor->worker, "%s", referent_uid(spec, "/worker"));
    snprintf(actor->class_name, sizeof actor->class_name, "%s", json_get_text(spec, "className"));
}

bool actor_take_turn(struct actor *actor)
{
    AUTO_POOL pool = {0};

    if (actor->taken) {
        actor->waiting++;
        bool chosen = waiters_wait(&actor->queue, NEVER);
        actor->waiting--;
        if (!chosen)
            return false;
    }
    stop_idling(actor);
    actor->taken = true;
    actor->holder = fiber_self();
    if (!*actor->worker)
        await_read(&pool, read_class, actor);
    if (*actor->worker && !actor->halted && !fiber_is_cancelled())
        return true;
    actor_end_turn(actor);
    return false;
}

void actor_end_turn(struct actor *actor)
{
    actor->holder = NULL;
    actor->taken = waiters_wake_one(&actor->queue);
    if (!actor->taken && actor->process)
        start_idling(actor);
}

void actor_retire(struct actor *actor)
{
    if (!actor->process)
        return;

    struct sandbox *sandbox = sandbox_find(actor->process);
    if (sandbox)
        event_retire(actor, sandbox);
    actor->process = 0;
    actor_metrics.contexts--;
}

struct roll {
    const char *namespace; /* NULL for all */
    unsigned close_code;
    int64_t actors, contexts, sockets;
};

static bool is_counted(struct roll *roll, const struct actor *actor)
{
    bool counted = !roll->namespace || streq(actor->namespace, roll->namespace);

    roll->actors += counted;
    return counted;
}

static void halt_socket(void *socket, void *roll)
{
    socket_halt(socket, ((struct roll *)roll)->close_code);
}

static void halt(void *record, void *roll)
{
    struct actor *actor = record;

    if (!is_counted(roll, actor) || actor->halted)
        return;
    actor->halted = true;
    fiber_cancel(actor->holder);
    index_each(&actor->sockets, halt_socket, roll);
    if (actor->is_idle)
        evict(actor);
}

bool actors_halt(const char *namespace, unsigned close_code)
{
    for (;;) {
        struct roll roll = {namespace, .close_code = close_code};

        index_each(&actors, halt, &roll);
        if (!roll.actors)
            return true;
        if (!waiters_wait(&for_removal, NEVER))
            return false;
    }
}

static void count_socket(void *socket, void *roll)
{
    ((struct roll *)roll)->sockets += socket_is_listed(socket);
}

static void count(void *record, void *context)
{
    struct roll *roll = context;
    struct actor *actor = record;

    if (!is_counted(roll, actor))
        return;
    roll->contexts += actor->process && sandbox_find(actor->process);
    index_each(&actor->sockets, count_socket, roll);
}

void actors_count(const char *namespace, int64_t *contexts, int64_t *sockets)
{
    struct roll roll = {.namespace = namespace};

    index_each(&actors, count, &roll);
    *contexts = roll.contexts;
    *sockets = roll.sockets;
}

void actors_stop(void)
{
    stopped = true;
    actors_halt(NULL, CLOSE_RESTART);
}
