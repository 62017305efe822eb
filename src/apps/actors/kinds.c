/* The two tables of methods, and those that a namespace's Operations call. */
#include "apps/actors/parts.h"
#include "base/log.h"

struct folder_job {
    int (*run)(const char *namespace, struct error *error);
    const char *namespace;
    struct error error;
    int result;
};

static void run_folder_job(void *argument)
{
    struct folder_job *job = argument;

    job->result = job->run(job->namespace, &job->error);
}

static void fail_on_disk(struct binding_call *call, const struct error *cause)
{
    log_error("cannot use the folder of an ActorNamespace", "error", cause->message);
    call_fail(call, "backend_unavailable", "the Host's disk has failed; its log has the cause");
}

static void survey(struct binding_call *call)
{
    struct folder_job job = {stores_are_there, .namespace = call->uid};
    int64_t contexts, sockets;

    offload(run_folder_job, &job);
    actors_count(call->uid, &contexts, &sockets);
    if (job.result < 0)
        fail_on_disk(call, &job.error);
    else
        call_answer(call, json_pack("{sb sI sI}", "exists", job.result, "contexts",
                                    (json_int_t)contexts, "sockets", (json_int_t)sockets));
}

static void create(struct binding_call *call)
{
    struct folder_job job = {stores_make, .namespace = call->uid};

    offload(run_folder_job, &job);
    if (job.result < 0)
        fail_on_disk(call, &job.error);
    else
        call_answer(call, NULL);
}

static void remove_all(struct binding_call *call)
{
    struct error error;

    if (!actors_halt(call->uid, CLOSE_GOING_AWAY))
        call_fail(call, "backend_unavailable", "the Host has not yet seen the Actors stop");
    else if (stores_remove(call->uid, &error) < 0)
        fail_on_disk(call, &error);
    else
        call_answer(call, NULL);
}

static const struct method actor_methods[] = {
    {"fetch", actor_fetch, FOR_WORKERS},     {"claim", actor_claim, FOR_HOST_ONLY},
    {"attach", actor_attach, FOR_HOST_ONLY}, {"ring", actor_ring, FOR_HOST_ONLY},
    {"create", create, FOR_HOST_ONLY},       {"survey", survey, FOR_HOST_ONLY},
    {"remove", remove_all, FOR_HOST_ONLY},   {0},
};

const struct binding_kind actor_kind = {"actor",       "actorBindings",  ACTOR_NAMESPACE,
                                        actor_methods, .has_home = true, .public_method = "attach"};

static const struct {
    const char *name;
    void (*run)(struct binding_call *call, struct event *event);
} turn_calls[] = {
    {"execute", storage_execute},
    {"query", storage_query},
    {"transaction", storage_transact},
    {"setAlarm", alarm_set},
    {"getAlarm", alarm_get},
    {"accept", sockets_accept},
    {"list", sockets_list},
    {"send", sockets_send},
    {"close", sockets_close},
    {"getAttachment", attachment_get},
    {"setAttachment", attachment_set},
};

static void serve_turn(struct binding_call *call)
{
    const char *name = json_get_text(call->arguments, "call") ?: "";

    for (size_t i = 0; i < COUNT(turn_calls); i++) {
        if (streq(turn_calls[i].name, name)) {
            json_object_del(call->arguments, "call");
            event_serve(call, turn_calls[i].run);
            return;
        }
    }
    call_fail(call, "TypeError", "an Actor's context has no such method");
}

static const struct method turn_methods[] = {{"turn", serve_turn, FOR_WORKERS}, {0}};

const struct binding_kind turn_kind = {"turn", .methods = turn_methods};
