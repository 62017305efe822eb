/* Deleting, past the obstacles that the tool cannot know of. */
#include "client/forms.h"
#include "provider/intents.h"
#include "provider/job.h"
#include "provider/state.h"

#include <sys/param.h>

#define UNDELETED "Cannot delete the Resource"

enum {
    FIRST_PAUSE_MS = 20,
    MAX_PAUSE_MS = 2000,
};

int job_delete(struct job *job)
{
    int code = job_settle(job);
    const tako_resource *current = job->current;

    if (code < 0 || !current)
        return code;

    tako_change change = {TAKO_INIT,
                          .action = TAKO_DELETE,
                          .space = current->space,
                          .name = current->name,
                          .uid = current->uid,
                          .generation = current->generation};
    return job_send(job, &change);
}

/* A failed create is in no state, so the tool cannot know that it has to go first. */
static void delete_failed_referrers(const struct job *job)
{
    struct provider *provider = job->rpc->provider;

    for (const tako_intent *intent = NULL;
         (intent = intents_next_referrer(provider, intent, job->current->uid));) {
        CLEANUP(job_free) struct job referrer = {.rpc = job->rpc};

        if (job_refresh(&referrer, intent->resource_uid) < 0 || job_settle(&referrer) < 0 ||
            !referrer.current || !never_came_to_be(referrer.current))
            continue;
        if (job_delete(&referrer) == 0)
            tako_journal_forget(provider->client, intent->change.key);
        else if (job_refresh(&referrer, intent->resource_uid) == 0)
            job_settle(&referrer); /* the delete of another of its targets may have been first */
    }
}

struct pause {
    struct timer timer;
    bool over;
};

static void end_pause(struct timer *timer)
{
    CONTAINER(timer, struct pause, timer)->over = true;
}

static void pause_for(tako_client *client, int64_t milliseconds)
{
    struct pause pause = {.timer.ring = end_pause};

    loop_schedule(client, &pause.timer, milliseconds);
    loop_until(client, &pause.over);
}

static bool is_blocked(const struct job *job, int code)
{
    return code < 0 && job->current && streq(job->error.problem, "dependency_conflict");
}

/* A WorkerVersion that has just been replaced stays in use until its last request ends. */
static int delete_once_free(struct job *job)
{
    struct provider *provider = job->rpc->provider;
    const struct descriptor *descriptor = provider_form(provider, job->current->form)->descriptor;
    int64_t give_up = provider->client->give_up;

    if (!descriptor || !streq(descriptor->kind, "WorkerVersion"))
        give_up = MIN(give_up, clock_steady() + provider->client->retry_ms);

    int code = job_delete(job);

    for (int64_t pause = FIRST_PAUSE_MS; is_blocked(job, code) && clock_steady() < give_up;
         pause = MIN(2 * pause, MAX_PAUSE_MS)) {
        pause_for(provider->client, MIN(pause, give_up - clock_steady()));
        code = job_delete(job);
    }
    return code;
}

int job_destroy(struct job *job)
{
    AUTO_BUF referrers = {0};

    if (state_fetch(&job->current, job->rpc, &job->prior) < 0)
        return -1;

    int code = job_delete(job);
    if (is_blocked(job, code)) {
        delete_failed_referrers(job);
        referrers_put(&referrers, job->rpc->provider->client, job->current->uid);
        if (referrers.len)
            return rpc_error(job->rpc, "", UNDELETED, "These still refer to it:%s\n\n%s",
                             referrers.ptr,
                             job->rpc->provider->is_destroying
                                 ? "Import them, or remove them with `tako delete`."
                                 : "To replace it while they stay, give the new Resource another "
                                   "name, and set create_before_destroy.");
        code = delete_once_free(job);
    }
    return code < 0 ? job_report(job, UNDELETED) : 0;
}
