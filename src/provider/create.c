/*
 * Creating, and taking up what an earlier run began. A create that does not succeed returns no
 * state, since the tool would taint it and later destroy it; the journal remembers it instead.
 * The Host lets one Resource have a name, so a new create can be refused but never duplicate one.
 */
#include "client/call.h"
#include "client/intent.h"
#include "client/journal.h"
#include "provider/intents.h"
#include "provider/job.h"
#include "provider/names.h"

#define UNFINISHED "The Resource is not created yet"
#define NAME_TAKEN "A Resource of this name exists"

static int report(struct job *job, bool may_exist)
{
    if (streq(job->error.problem, "name_conflict")) {
        AUTO_FREE char *advice = names_import_advice(
            &job->wish, "If it is being replaced under create_before_destroy, give the new "
                        "one another name.\n\nOtherwise, the journal does not show that "
                        "this workspace created it.");

        return rpc_failed(job->rpc, NAME_TAKEN, &job->error, advice);
    }
    if (!may_exist)
        return rpc_failed(job->rpc, "Cannot create the Resource", &job->error, NULL);

    AUTO_FREE char *advice = names_import_advice(
        &job->wish, "The next apply on this machine resumes or repairs the same Resource. Another "
                    "machine has no journal of it.");
    return rpc_failed(job->rpc, UNFINISHED, &job->error, advice);
}

static int create_anew(struct job *job)
{
    const struct wish *wish = &job->wish;
    const json_t *offering;
    AUTO_BUF key = {0};

    if (provider_offering(&offering, job->rpc, wish->form->url, wish->space, wish->offering) < 0)
        return -1;

    tako_change change = wish_create(wish, offering);

    intent_write_new_key(&key);
    change.key = key.ptr;
    change.keep = true;
    if (job_send(job, &change) < 0)
        return report(job, journal_find(job->rpc->provider->client->journal, key.ptr));
    intents_deliver(job->rpc->provider, job->current, key.ptr);
    return 0;
}

struct replay {
    struct awaited_call end;
    char *uid;
};

static void on_replayed(const tako_operation *operation, const tako_error *error, void *payload)
{
    struct replay *replay = payload;

    if (operation)
        replay->uid = xstrdup(operation->resource_uid);
    else
        replay->end.code = fail_with(replay->end.error, error);
    replay->end.done = true;
}

/*
 * Whether `current` came from that create. If its answer was lost, sending it again under its key
 * tells: while the name is taken, that creates nothing.
 */
static int came_from(bool *out, struct job *job, const tako_intent *intent)
{
    tako_client *client = job->rpc->provider->client;
    struct replay replay = {.end.error = &job->error};
    tako_watch watch = {TAKO_INIT, .no_wait = true, .done = on_replayed, .payload = &replay};
    int code = 0;

    if (!intent->resource_uid)
        code =
            call_await(client, &replay.end,
                       tako_journal_resume(client, intent, job->wish.inputs, &watch, &job->error));

    AUTO_FREE char *replayed = replay.uid;
    const char *uid = replayed ? replayed : intent->resource_uid;

    *out = uid && streq(uid, job->current->uid);
    /* Any other failure is the Host's answer, or says that none can be had any more. */
    return code == TAKO_EUNCERTAIN && job->error.status / 100 != 4 ? code : 0;
}

/* What keeps `current` from becoming the wish by an update, or NULL. */
static const char *obstacle(const struct job *job)
{
    const tako_resource *current = job->current;
    const struct wish *wish = &job->wish;
    const struct descriptor *descriptor = wish->form->descriptor;

    if (!streq(current->form, wish->form->url))
        return "Form";
    if (!str_equal(str_of(current->offering_id), str_of(wish->offering)))
        return "Offering";
    return descriptor && descriptor_changed_immutable(descriptor, current->spec, wish->spec)
               ? "value in an immutable field"
               : NULL;
}

/* Only what never came to be is deleted without a plan that shows it. */
static int start_over(struct job *job, const char *difference)
{
    if (!never_came_to_be(job->current)) {
        AUTO_FREE char *reason =
            xasprintf("An earlier run created it with another %s, so it would have to be replaced.",
                      difference);
        AUTO_FREE char *advice = names_import_advice(&job->wish, reason);

        return rpc_error(job->rpc, "/name", NAME_TAKEN, "%s", advice);
    }
    return job_delete(job) < 0 ? report(job, true) : create_anew(job);
}

static int take_over(struct job *job)
{
    if (job_settle(job) < 0)
        return report(job, true);
    if (!job->current)
        return create_anew(job);
    if (obstacle(job))
        return start_over(job, obstacle(job));
    /* A generated secret may have been lost with the state, and made anew. */
    if (job_converge(job, true) < 0)
        return report(job, true);
    intents_deliver(job->rpc->provider, job->current, NULL);
    return 0;
}

int job_create(struct job *job)
{
    struct provider *provider = job->rpc->provider;
    const struct wish *wish = &job->wish;
    const tako_intent *intent = intents_find_create(provider, wish->space, wish->name);
    bool is_ours = false;

    if (!intent)
        return create_anew(job);

    int code =
        tako_resource_find(&job->current, provider->client, wish->space, wish->name, &job->error);
    if (code == 0)
        code = came_from(&is_ours, job, intent);
    if (code < 0 && code != TAKO_ENOTFOUND)
        return report(job, true);
    return is_ours ? take_over(job) : create_anew(job);
}
