/* Applying a plan. After a failure the state stays as it was, and the next read corrects it. */
#include "provider/job.h"
#include "provider/state.h"

#include <inttypes.h>

enum {
    DEFAULT_TIMEOUT_MS = 30 * 60 * 1000
};

static int apply_update(struct job *job)
{
    static const char summary[] = "Cannot update the Resource";
    int64_t planned = state_generation(&job->prior);

    if (!is_unknown(values_get(&job->next, "generation")))
        return 0; /* nothing that the Host holds has changed */
    if (state_fetch(&job->current, job->rpc, &job->prior) < 0)
        return -1;
    if (job_settle(job) < 0)
        return job_report(job, summary);
    if (!job->current)
        return rpc_error(job->rpc, "", summary, "It has been deleted since the plan. Plan again.");
    if (job->current->generation != planned &&
        !spec_same(job->wish.form, job->current->spec, job->wish.spec))
        return rpc_error(job->rpc, "", summary,
                         "It has been changed since the plan, from generation %" PRId64
                         " to %" PRId64 ". Plan again.",
                         planned, job->current->generation);
    if (job_converge(job, !json_same(values_get(&job->prior, "private_inputs_version"),
                                     values_get(&job->next, "private_inputs_version"))) < 0)
        return job_report(job, summary);
    return 0;
}

static int apply(struct job *job)
{
    struct rpc *rpc = job->rpc;
    bool deletes = !job->next.exists, creates = !job->prior.exists;
    AUTO_FREE char *pointer =
        xasprintf("/timeouts/%s", deletes ? "delete" : (creates ? "create" : "update"));
    int64_t timeout = DEFAULT_TIMEOUT_MS;

    if (provider_check_connected(rpc) < 0 ||
        values_duration(&timeout, rpc, deletes ? &job->prior : &job->next, pointer) < 0)
        return -1;
    rpc->provider->client->give_up = clock_steady() + timeout;
    if (deletes)
        return job_destroy(job);
    /* The plan has what ignore_changes keeps, and the configuration what is write-only. */
    values_copy(&job->next, &job->config, "private_inputs");
    if (wish_read(&job->wish, rpc, &job->next) < 0 ||
        (creates ? job_create(job) : apply_update(job)) < 0)
        return -1;
    if (job->current)
        state_set_results(&job->next, rpc, job->current);
    return 0;
}

int resource_apply(struct rpc *rpc)
{
    const ChangeRequest *request = rpc->request;
    ApplyResponse *response = rpc->response;
    CLEANUP(job_free) struct job job = {.rpc = rpc};

    if (values_read(&job.prior, rpc, &resource_block, request->prior) < 0 ||
        values_read(&job.next, rpc, &resource_block, request->next) < 0 ||
        values_read(&job.config, rpc, &resource_block, request->config) < 0)
        return -1;

    rpc->provider->is_applying = true;

    int result = apply(&job);

    if (rpc->provider->client)
        rpc->provider->client->give_up = 0;
    response->state = values_write(rpc, result < 0 ? &job.prior : &job.next);
    return result;
}
